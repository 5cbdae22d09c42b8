// Questions. Each input maps a response to the index of a precomputed reply.

const FUNCTIONS = new Map(Object.entries({
  ln: Math.log, log: Math.log, exp: Math.exp, sqrt: Math.sqrt, abs: Math.abs, tanh: Math.tanh,
  sigmoid: (z) => 1 / (1 + Math.exp(-z)),
}));

// Returns the readings of `digits` as plain decimals, the most likely first: "1,250" is 1250 or 1.250.
function listSpellings(digits) {
  return [
    /^\d*\.?\d*$/.test(digits) && digits,
    /^[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?$/.test(digits) && digits.replaceAll(",", ""),
    /^\d*,\d+$/.test(digits) && digits.replace(",", "."),
    /^[1-9]\d{0,2}(\.\d{3})+(,\d+|\.\d{3})$/.test(digits) && digits.replaceAll(".", "").replace(",", "."),
  ].filter(Boolean);
}

// Returns the value of the arithmetic in `text`, or NaN. It parses by recursive descent.
function evaluateCalculation(text) {
  const source = text.replace(/\*\*/g, "^").replace(/²/g, "^2").replace(/[×·]|x(?!p)/g, "*").replace(/÷/g, "/");
  const tokens = source.match(/[\d.,]*\d(e[-+]?\d+)?|[a-z]+|./gu) ?? [];
  const accept = (token) => tokens[0] === token && tokens.shift();
  function parseAtom() {
    if (accept("(")) {
      const value = parseSum();
      return accept(")") ? value : NaN;
    }
    if (accept("e")) return Math.E;
    const token = tokens.shift() ?? "";
    if (FUNCTIONS.has(token)) return tokens[0] === "(" ? FUNCTIONS.get(token)(parseAtom()) : NaN;
    const [digits, exponent = 0] = token.split("e");
    return Number(`${listSpellings(digits)[0]}e${exponent}`);
  }
  function parseFactor() {
    if (accept("-")) return -parseFactor();
    if (accept("+")) return parseFactor();
    const base = parseAtom();
    if (!accept("^")) return base;
    const exponent = parseFactor();
    return Number.isNaN(base) ? NaN : base ** exponent; // NaN ** 0 is 1
  }
  function parseProduct() {
    let value = parseFactor();
    let operator;
    // A bracket multiplies, as in 2(3 + 4), but 1/2(3) has two readings.
    while ((operator = accept("*") || accept("/") || (tokens[0] === "(" && operator !== "/"))) {
      value = operator === "/" ? value / parseFactor() : value * parseFactor();
    }
    return value;
  }
  function parseSum() {
    let value = parseProduct();
    while (tokens[0] === "+" || tokens[0] === "-") value += parseProduct(); // the sign is the factor's
    return value;
  }
  const value = tokens.length <= 200 ? parseSum() : NaN;
  return tokens.length ? NaN : value;
}

// Returns the values that `text` can denote, the most likely first.
function parseNumber(text, { minusSigns, ignored, exponents }) {
  const characters = [...text.split("=").pop().normalize("NFC").trim().toLowerCase()];
  const plainText = characters
    .map((character) => (minusSigns.includes(character) ? "-" : character))
    .filter((character) => !ignored.includes(character) && character.trim())
    .join("")
    .replace(/^(about|[~≈])/, "");
  const match = /^([-+]?)([\d.,]*\d)\.?(e[-+]?\d+)?(?:\/([1-9]\d*))?(%|k|\p{L}{2,}[²³]?)?$/u
    .exec(plainText.replace(/[×x*·]10\^/, "e"));
  if (!match) return [evaluateCalculation(plainText)].filter(Number.isFinite);
  const [, sign, digits, exponent = "", denominator = 1, unit = ""] = match;
  const magnitude = exponents[unit.replace(/s$/, "")];
  const factors = Number.isInteger(magnitude) ? [Number(`1e${magnitude}`), 1] : [1];
  return factors.flatMap((factor) =>
    listSpellings(digits).map((spelling) => (Number(sign + spelling + exponent) / denominator) * factor),
  );
}

// An input has a response, which is "" if there is none, and the replies that may apply to it.
function createInput(element, notation) {
  if (element.matches(".ex-choices")) {
    const buttons = [...element.querySelectorAll("button")];
    const getSelected = () => buttons.find((button) => button.getAttribute("aria-pressed") === "true");
    const setResponse = (response) => buttons.forEach((button, index) =>
      button.setAttribute("aria-pressed", response === `${index} ${button.textContent}`));
    buttons.forEach((button, index) => button.addEventListener("click", () => {
      setResponse(`${index} ${button.textContent}`);
      button.dispatchEvent(new Event("change", { bubbles: true }));
    }));
    return {
      element,
      setResponse,
      getResponse: () => (getSelected() ? `${buttons.indexOf(getSelected())} ${getSelected().textContent}` : ""),
      findReplies: () => [+getSelected().dataset.reply],
    };
  }
  const controls = [...element.querySelectorAll("input")];
  if (element.matches(".ex-slider-input")) {
    return {
      element,
      getResponse: () => controls.map((slider) => slider.value).join(" "),
      setResponse: (response) => controls.forEach((slider, index) => {
        slider.value = response.split(" ")[index] || slider.defaultValue;
        slider.dispatchEvent(new Event("input", { bubbles: true }));
      }),
      findReplies: () => [JSON.parse(element.dataset.replies)[element.firstElementChild.dataset.index]],
    };
  }
  const intervals = JSON.parse(element.dataset.intervals);
  return {
    element,
    getResponse: () => controls[0].value.trim(),
    setResponse: (response) => { controls[0].value = response; },
    findReplies: () => parseNumber(controls[0].value, notation).map((value) =>
      intervals.find(([low, high]) => low <= value && value <= high)?.[2] ?? +element.dataset.reply),
  };
}

class Question {
  constructor(element, store, notation, onChange) {
    Object.assign(this, { element, store, onChange });
    this.inputs = [...element.querySelectorAll(".ex-input")].map((input) => createInput(input, notation));
    this.replies = [...element.querySelectorAll("template")];
    this.hints = [...element.querySelectorAll(".ex-hint")];
    this.outcome = element.nextElementSibling;
    this.isPrediction = element.hasAttribute("data-prediction");
    this.isGoal = element.querySelector(".ex-setting, .ex-slider-input") !== null;
    const keys = JSON.parse(element.dataset.keys);
    this.attempt = { hintCount: 0, ...store.findAttempt(keys), keys };
    this.inputs.forEach((input, index) => input.setResponse(String(this.attempt.responses?.[index] ?? "")));
    this.addListeners();
    this.findElement(".ex-actions").hidden = false;
    const isCorrect = this.attempt.isChecked && this.showFeedback();
    // After a rebuild, the response to a solved question may no longer be among its choices.
    if (this.attempt.isSolved && !isCorrect && !this.isGoal && !(this.isPrediction && this.inputs[0].getResponse())) {
      this.clearFeedback();
      this.attempt.isRevealed = true;
    }
    this.showState();
  }

  get isFinished() {
    return Boolean(this.attempt.isSolved || this.attempt.isRevealed);
  }

  findElement(selector) {
    return this.element.querySelector(selector);
  }

  addListeners() {
    const checkButton = this.findElement(".ex-check");
    checkButton?.addEventListener("click", () => this.checkResponses());
    this.findElement(".ex-help").addEventListener("click", () => this.advanceHint());
    this.findElement(".ex-retry").addEventListener("click", () => this.resetAttempt());
    this.element.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target.matches("input")) this.checkResponses();
    });
    this.element.addEventListener("input", (event) => {
      if (event.target.type === "range") this.clearFeedback();
      event.target.closest(".ex-input")?.removeAttribute("data-verdict");
      this.saveAttempt({ isChecked: false });
    });
    this.element.addEventListener("change", (event) => {
      const isGoalMet = event.target.type === "range" && this.isGoal && this.isCorrect(this.findReply(this.inputs[0]));
      if (!checkButton || isGoalMet) this.checkResponses();
      else if (event.target.matches("button")) {
        event.target.closest(".ex-input").removeAttribute("data-verdict");
        this.saveAttempt({ isChecked: false });
      }
    });
  }

  isCorrect(replyIndex) {
    return this.replies[replyIndex]?.dataset.verdict === "correct";
  }

  // Returns the index of the reply to the input's response, or undefined if it is no number.
  findReply(input) {
    const indices = input.findReplies();
    const isSpecific = (index) => index !== +input.element.dataset.reply;
    return indices.find((index) => this.isCorrect(index)) ?? indices.find(isSpecific) ?? indices[0];
  }

  clearFeedback() {
    this.findElement(".ex-feedback").replaceChildren();
    for (const input of this.inputs) input.element.removeAttribute("data-verdict");
    for (const figures of this.outcome.querySelectorAll(":scope > [data-reply]")) figures.hidden = true;
  }

  // Displays the replies to the responses, and returns whether all are correct.
  showFeedback() {
    this.clearFeedback();
    const feedback = this.findElement(".ex-feedback");
    const addNote = (textContent) =>
      feedback.append(Object.assign(document.createElement("p"), { className: "ex-note", textContent }));
    const answered = this.inputs.filter((input) => input.getResponse());
    const isAllCorrect = answered.length === this.inputs.length && answered.every((input) => this.isCorrect(this.findReply(input)));
    for (const index of new Set(answered.map((input) => this.findReply(input)))) {
      const inputs = answered.filter((input) => this.findReply(input) === index);
      const reply = this.replies[index];
      for (const { element } of inputs) {
        element.dataset.verdict = reply?.dataset.verdict ?? "neutral";
        element.querySelector("[type=text]")?.setAttribute("aria-invalid", !this.isCorrect(index));
      }
      if (this.isCorrect(index) && !isAllCorrect) continue;
      const labels = this.inputs.length > 1 && !isAllCorrect ? inputs : [];
      feedback.append(...labels.flatMap(({ element }) => element.querySelector(".ex-label")?.cloneNode(true) ?? []));
      if (reply) feedback.append(reply.content.cloneNode(true));
      else addNote("Type a number, such as −12.5, or a calculation, such as 3*4 + 1.");
      this.outcome.querySelector(`:scope > [data-reply="${index}"]`)?.removeAttribute("hidden");
    }
    if (answered.length < this.inputs.length) {
      addNote(answered.length ? `${this.inputs.length - answered.length} still to answer.` : "Give an answer first.");
    }
    return isAllCorrect;
  }

  checkResponses() {
    if (this.isFinished && !this.isGoal) return;
    const wasFinished = this.isFinished;
    const isSolved = this.showFeedback() || this.isPrediction;
    this.saveAttempt({ isChecked: true, ...(isSolved && !wasFinished && { isSolved, wasSolved: true }) });
    this.showState();
    this.revealResult(this.findElement(".ex-feedback"));
  }

  advanceHint() {
    const hint = this.hints[this.attempt.hintCount];
    if (!hint) this.clearFeedback();
    this.saveAttempt(hint ? { hintCount: this.attempt.hintCount + 1 } : { isRevealed: true, isChecked: false });
    this.showState();
    this.revealResult(hint ?? this.findElement(".ex-solution"));
  }

  resetAttempt() {
    for (const input of this.inputs) input.setResponse("");
    this.clearFeedback();
    this.saveAttempt({ hintCount: 0, isSolved: false, isRevealed: false, isChecked: false });
    this.showState();
    this.findElement("button, input").focus();
  }

  saveAttempt(changes) {
    Object.assign(this.attempt, changes, { responses: this.inputs.map((input) => input.getResponse()) });
    this.store.saveAttempt(this.attempt);
  }

  showState() {
    const { hintCount, isRevealed } = this.attempt;
    const isLocked = this.isFinished && !this.isGoal;
    const hadFocus = this.element.contains(document.activeElement);
    this.hints.forEach((hint, index) => { hint.hidden = index >= hintCount || this.isFinished; });
    this.findElement(".ex-solution").hidden = !isRevealed;
    this.findElement(".ex-help").hidden = this.isFinished;
    this.findElement(".ex-help").textContent =
      hintCount >= this.hints.length ? "Show the answer" : hintCount ? "Another hint" : "Hint";
    this.findElement(".ex-retry").hidden = !this.isFinished;
    this.findElement(".ex-check")?.toggleAttribute("hidden", isLocked);
    this.outcome.querySelector(".ex-follow-up")?.toggleAttribute("hidden", !this.isFinished);
    for (const control of this.element.querySelectorAll(".ex-input :is(button, input)")) control.disabled = isLocked;
    for (const choice of this.element.querySelectorAll(".ex-choices:not(.ex-setting) button")) {
      choice.classList.toggle("ex-expected", this.isFinished && this.isCorrect(choice.dataset.reply));
    }
    if (hadFocus && document.activeElement.matches("body, [hidden], :disabled")) {
      // Keyboard users continue from the feedback, not from the top of the page.
      Object.assign(this.findElement(".ex-feedback"), { tabIndex: -1 }).focus({ preventScroll: true });
    }
    this.onChange();
  }

  revealResult(message) {
    const figures = this.outcome.querySelector(":scope > :not([hidden])");
    figures?.scrollIntoView({ block: "nearest" });
    message.scrollIntoView({ block: "nearest" });
    const playButton = figures?.querySelector(".ex-play");
    if (playButton?.textContent === "Play" && !matchMedia("(prefers-reduced-motion)").matches) playButton.click();
  }
}
