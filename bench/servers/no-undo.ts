/** Stands in for src/runner/undo/undo.ts in the build that undo's cost is measured against. */
export const createUndo = () => ({ begin() {}, beginEdit() {}, snapshotSoon() {} });
