"""Short equations of elementary functions, found in the data or given by the user."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from chaoscast_emulators.base import InputError, Integers, Law, NamedArrays
from chaoscast_emulators.data.schema import Schema, listing, positions
from chaoscast_emulators.families.dynamics import DAMAGED, DynamicsSpec, read_law, stored, stored_law
from chaoscast_emulators.families.spec import expect
from chaoscast_emulators.terms.functions import Functions, constant_symbol, input_symbol
from chaoscast_emulators.terms.library import Terms
from chaoscast_emulators.terms.notation import EXACT
from chaoscast_emulators.terms.parsing import DEEPEST, LONGEST, parse
from chaoscast_emulators.training.task import Task

if TYPE_CHECKING:
    from chaoscast_emulators.training.knowledge import Knowledge

MOST_INPUTS = 12
_MOST_TERMS = 40  # formulas that a user may give
_MOST_CONSTANTS = 40
_MOST_IN_A_TERM = 4
_MOST_PARAMETERS = 12
_SEARCH_WORK, _FULL_ROWS = 2.5e9, 3000
_COST = 4  # multiplications for each character of a formula
_MOST_STORED, _MOST_STORED_CONSTANTS = 80_000, 1000  # the first in characters of formulas

Formula = Annotated[str, Field(max_length=LONGEST)]
Formulas = Annotated[tuple[Formula, ...], Field(max_length=_MOST_TERMS)]


class EquationsSpec(DynamicsSpec):
    """A sparse vector field or map, whose terms are monomials times elementary functions with fitted constants."""

    seeks_law: ClassVar[bool] = True

    family: Literal["equations"] = "equations"
    degree: int = Field(5, ge=1, le=8)
    """The highest power of a monomial."""
    terms: Formulas | None = None
    """Formulas to choose from, in place of the built-in terms."""
    include: dict[str, Formulas] = Field(default_factory=dict, max_length=MOST_INPUTS)
    """For any variable, formulas that its equation must have as terms."""
    given: dict[str, Formula] = Field(default_factory=dict, max_length=MOST_INPUTS)
    """For any variable, the whole right-hand side of its equation. The others are searched for."""
    constants: dict[str, float | None] = Field(default_factory=dict, max_length=_MOST_CONSTANTS)
    """The names in these formulas that are numbers to fit, each with a first guess or null."""

    @model_validator(mode="after")
    def _formulas_can_be_read(self) -> Self:
        if sum(1 for _ in self._formulas()) > _MOST_TERMS:
            raise InputError(f"terms, include, given: there may be {_MOST_TERMS} formulas in all.")
        used = {name for field, text in self._formulas() for name in parse(text, field).names}
        if idle := [name for name in self.constants if name not in used]:
            raise InputError(f"constants: no formula uses {idle[0]!r}.")
        if both := [name for name in self.include if name in self.given]:
            raise InputError(f"include: the equation of {both[0]!r} is given whole.")
        return self

    def __hash__(self) -> int:
        """Its dictionaries have none."""
        return hash(self.model_dump_json())

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if (inputs := sum(self.shape(schema))) > MOST_INPUTS:
            raise InputError(
                f"variables: equations may read {MOST_INPUTS} variables and forcings, and the data have {inputs}. "
                "Choose fewer, or use the family polynomial or pde."
            )
        variables, columns = schema.variables, schema.columns
        positions(list(self.include), variables, "include")
        positions(list(self.given), variables, "given")
        if taken := [name for name in self.constants if name in columns]:
            raise InputError(f"constants: {taken[0]!r} is a column of the data.")
        for field, text in self._formulas():
            names = [name for name in parse(text, field).names if name not in columns]
            if unknown := [name for name in names if name not in self.constants]:
                raise InputError(
                    f"{field}: {unknown[0]!r} is neither a column ({listing(columns)}) nor named in constants."
                )
            if field != "given" and len(names) > _MOST_IN_A_TERM:
                raise InputError(f"{field}: a term may have {_MOST_IN_A_TERM} constants, and {text!r} has more.")

    def parameter_count(self, schema: Schema) -> int:
        """At most: the search decides."""
        return self.shape(schema)[0] * _MOST_PARAMETERS + sum(map(len, self.include.values())) + len(self.constants)

    def law(self, weights: NamedArrays) -> Law:
        return read_law(weights)

    def work(self, schema: Schema, rows: int) -> float:
        """The search takes a bounded sample, so its work follows the equations and what they may read."""
        variables, forcings = self.shape(schema)
        return _SEARCH_WORK * variables * min(variables + forcings, 3) * (1 + min(rows / _FULL_ROWS, 1))

    def step_cost(self, weights: NamedArrays, schema: Schema) -> int:
        stages = max(4 * int(weights["substeps"][0]), 1)
        return super().step_cost(weights, schema) + stages * _COST * len(weights["functions"])

    def fit(self, task: Task) -> NamedArrays:
        from chaoscast_emulators.training.equation_fit import fit_equations

        found, law = fit_equations(
            task, self._knowledge(task.data.schema), self.degree, self.substeps, self.form == "field"
        )
        functions = found.dynamics.terms.functions
        text = "\n".join(map(EXACT.write, functions.expressions))
        arrays: NamedArrays = {"functions": np.frombuffer(text.encode(), np.uint8), "moments": functions.moments}
        return stored([found]) | stored_law(law) | arrays | {"constants": functions.constants}

    def check_weights(self, weights: NamedArrays, schema: Schema) -> None:
        (length,), inputs = expect(weights, "functions", None, dtype=np.uint8), sum(self.shape(schema))
        (constants,) = expect(weights, "constants", None)
        expect(weights, "moments", 2, inputs)
        expect(weights, "units", 1, inputs + 1, 0)
        try:
            functions = (
                self._functions(weights) if length <= _MOST_STORED and constants <= _MOST_STORED_CONSTANTS else None
            )
        except ValueError as error:
            raise InputError(DAMAGED) from error
        if functions is None or not functions.is_sound():
            raise InputError(DAMAGED)
        read_law(weights)
        super().check_weights(weights, schema)

    def _most_coefficients(self, schema: Schema) -> int:
        return _MOST_STORED

    @property
    def _constant_names(self) -> list[str]:
        """Those of the given equations, which the fitted constants begin with."""
        used = {name for text in self.given.values() for name in parse(text, "given").names}
        return [name for name in self.constants if name in used]

    def _layout(self, schema: Schema) -> tuple[Integers, int]:
        return np.arange(self.shape(schema)[0])[None], 0

    def _terms(self, weights: NamedArrays, draw: int = 0) -> Terms:
        return replace(super()._terms(weights), functions=self._functions(weights))

    @staticmethod
    def _functions(weights: NamedArrays) -> Functions:
        lines = weights["functions"].tobytes().decode().splitlines()
        expressions = tuple(parse(line, "", 10 * LONGEST, 2 * DEEPEST) for line in lines)
        return Functions(expressions, weights["constants"], weights["moments"])

    def _formulas(self) -> Iterator[tuple[str, str]]:
        yield from (("terms", text) for text in self.terms or ())
        yield from (("include", text) for texts in self.include.values() for text in texts)
        yield from (("given", text) for text in self.given.values())

    def _knowledge(self, schema: Schema) -> "Knowledge":
        from chaoscast_emulators.training.knowledge import Knowledge, Written

        variables, columns = schema.variables, schema.columns

        def written(*texts: str) -> Written:
            expressions = [parse(text, "") for text in texts]
            unknown = [name for name in self.constants if any(name in each.names for each in expressions)]
            symbols = {name: input_symbol(at) for at, name in enumerate(columns)}
            symbols |= {name: constant_symbol(at) for at, name in enumerate(unknown)}
            guesses = tuple(self.constants[name] for name in unknown)
            return Written(tuple(each.substituted(symbols) for each in expressions), guesses, "; ".join(texts))

        choices = None if self.terms is None else list(map(written, self.terms))
        included = {variables.index(name): list(map(written, texts)) for name, texts in self.include.items()}
        return Knowledge(choices, included, written(*self.given.values()), tuple(map(variables.index, self.given)))
