// One document's progress in localStorage: { version, section, isFinished, attempts }.
class ProgressStore {
  static VERSION = 1;

  constructor(progressKey) {
    this.storageKey = `explainer-progress:${progressKey}`;
    this.record = { version: ProgressStore.VERSION, attempts: [] };
    this.isPersistent = true;
    this.reloadRecord();
  }

  reloadRecord() {
    try {
      const stored = JSON.parse(localStorage.getItem(this.storageKey));
      if (stored?.version > ProgressStore.VERSION) this.isPersistent = false; // never overwritten
      else if (stored?.version === ProgressStore.VERSION && Array.isArray(stored.attempts)) this.record = stored;
    } catch (error) {
      // A damaged record is replaced. Without storage, progress lasts until the page closes.
      if (!(error instanceof SyntaxError)) this.isPersistent = false;
    }
  }

  updateRecord(applyChange) {
    if (this.isPersistent) this.reloadRecord(); // another tab may have written
    applyChange(this.record);
    try {
      if (this.isPersistent) localStorage.setItem(this.storageKey, JSON.stringify(this.record));
    } catch {
      this.isPersistent = false;
    }
  }

  // Any of a question's `keys` identifies it, so its attempt survives most edits of a lesson.
  findAttempt(keys) {
    return keys
      .map((key) => this.record.attempts.find((attempt) => attempt?.keys?.includes?.(key)))
      .find(Boolean);
  }

  saveAttempt(attempt) {
    this.updateRecord((record) => {
      const previous = this.findAttempt(attempt.keys);
      attempt.wasSolved ||= previous?.wasSolved;
      record.attempts = [...record.attempts.filter((other) => other !== previous), attempt];
    });
  }
}
