from chaoscast_emulators.domains.domain import Domain


class Sites(Domain):
    """One quantity at places whose positions are not known."""

    has_sites = True
    exchangeable = True
