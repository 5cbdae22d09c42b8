// Navigation between sections, the progress display, and derivations that unfold.
const article = document.querySelector(".ex-site");
const selectAll = (selector, root = article) => [...root.querySelectorAll(selector)];

function setUpDerivation(derivation) {
  const elements = [...derivation.firstElementChild.children];
  const lineStarts = elements.flatMap((element, index) => (element.matches(".ex-left") ? [index] : []));
  const actions = Object.assign(document.createElement("div"), { className: "ex-actions" });
  let visibleCount = 0;
  const showLines = (lineCount) => {
    visibleCount = lineCount;
    elements.forEach((element, index) => element.classList.toggle("ex-folded", index >= lineStarts[lineCount]));
    actions.hidden = lineCount >= lineStarts.length;
  };
  const addButton = (textContent, onclick) =>
    actions.append(Object.assign(document.createElement("button"), { type: "button", textContent, onclick }));
  addButton("Next line", () => showLines(visibleCount + 1));
  addButton("All lines", () => showLines(lineStarts.length));
  derivation.firstElementChild.setAttribute("aria-live", "polite");
  derivation.append(actions);
  showLines(1);
}

function showLinkProgress() {
  for (const link of selectAll(".ex-cards a")) {
    const store = new ProgressStore(link.dataset.progress);
    const attempts = JSON.parse(link.dataset.questionKeys).map((keys) => store.findAttempt(keys));
    const questionCount = attempts.length;
    const solvedCount = attempts.filter((attempt) => attempt?.wasSolved).length;
    const isDone = solvedCount === questionCount && Boolean(questionCount || store.record.isFinished);
    const status = solvedCount ? `${solvedCount} of ${questionCount} questions solved` : "Begun";
    link.classList.toggle("ex-done", isDone);
    link.querySelector(".ex-status").textContent = isDone ? "Done" : store.record.section ? status : "";
  }
}

function setUpSections(sections) {
  const store = new ProgressStore(article.dataset.progress);
  const notation = JSON.parse(article.dataset.notation);
  const [previousLink, nextLink, exitLink] = selectAll("footer a");
  const [menu] = selectAll(".ex-menu");
  let questionsBySection = [];
  let currentIndex = -1;

  const showProgress = () => {
    if (currentIndex < 0) return;
    const isSolved = (question) => question.attempt.wasSolved;
    for (const selector of [".ex-track i", ".ex-menu a"]) {
      selectAll(selector).forEach((element, index) => {
        const questions = questionsBySection[index];
        element.classList.toggle("ex-done", questions.length > 0 && questions.every(isSolved));
        element.setAttribute("aria-current", index === currentIndex);
      });
    }
    const questions = questionsBySection.flat();
    const messages = [
      nextLink.hidden && questions.length && `You have solved ${questions.filter(isSolved).length} of ${questions.length} questions.`,
      !store.isPersistent && "This browser cannot keep your progress here.",
    ];
    selectAll(".ex-score")[0].textContent = messages.filter(Boolean).join(" ");
    nextLink.classList.toggle("ex-primary", questionsBySection[currentIndex].every((question) => question.isFinished));
  };
  const findSection = (hash) => sections.findIndex(({ id }) => `#${encodeURIComponent(id)}` === hash);
  const showSection = (index) => {
    currentIndex = index;
    sections.forEach((section, other) => section.classList.toggle("ex-current", other === index));
    for (const [link, target] of [[previousLink, sections[index - 1]], [nextLink, sections[index + 1]]]) {
      link.hidden = !target;
      if (target) link.href = `#${target.id}`;
    }
    exitLink?.toggleAttribute("hidden", !nextLink.hidden);
    menu.open = false;
    menu.firstElementChild.textContent = `${index + 1} of ${sections.length}`;
    document.title = `${sections[index].firstElementChild.textContent} · ${selectAll("h1")[0].textContent}`;
    store.updateRecord((record) => {
      record.section = sections[index].id;
      record.isFinished ||= nextLink.hidden;
    });
    showProgress();
  };

  questionsBySection = sections.map((section) => selectAll(".ex-question", section).map(
    (element) => new Question(element, store, notation, showProgress)));
  const savedIndex = sections.findIndex(({ id }) => id === store.record.section);
  const initialIndex = [findSection(location.hash), savedIndex, 0].find((index) => index >= 0);
  selectAll("footer")[0].hidden = false;
  showSection(initialIndex);

  const openSection = (hash) => {
    showSection(findSection(hash) < 0 ? initialIndex : findSection(hash));
    sections[currentIndex].firstElementChild.focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  addEventListener("hashchange", () => openSection(location.hash));
  addEventListener("click", (event) => {
    // A sandboxed or inline frame cannot follow a link to its own fragment.
    const hash = event.target.closest('a[href^="#"]')?.hash;
    if (hash && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      try {
        history.pushState(null, "", hash);
      } catch {
        // The frame then keeps its address.
      }
      openSection(hash);
    }
    if (!menu.firstElementChild.contains(event.target)) menu.open = false;
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") menu.open = false;
    const link = { ArrowLeft: previousLink, ArrowRight: nextLink }[event.key];
    const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    const usesArrows = event.target.closest("input, .ex-film, .ex-table, .ex-lines, .ex-diagram");
    if (link && !link.hidden && !hasModifier && !usesArrows) link.click();
  });
}

selectAll(".ex-derivation").forEach(setUpDerivation);
if (selectAll("section").length) setUpSections(selectAll("section"));
for (const type of ["pageshow", "storage"]) addEventListener(type, showLinkProgress);
