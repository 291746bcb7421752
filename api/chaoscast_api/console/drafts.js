// Forms stay as the user left them, with their files, errors and results, until the tab is closed or reloaded.

const MOST_DRAFTS = 12;
const drafts = new Map();

/** What `build(draft)` made on the first visit. It may ask to be told of each return, or to be discarded. */
export async function kept(name, build) {
  let draft = drafts.get(name);
  if (draft) {
    await Promise.all(draft.onReturn.map((refresh) => refresh()));
  } else {
    draft = { onReturn: [], discard: () => drafts.delete(name) };
    draft.content = await build(draft);
  }
  drafts.delete(name);
  drafts.set(name, draft);
  if (drafts.size > MOST_DRAFTS) drafts.delete(drafts.keys().next().value);
  return draft.content;
}
