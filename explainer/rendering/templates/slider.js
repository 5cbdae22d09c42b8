// Figures with frames. The positions of a figure's range inputs are the digits of its frame index.
for (const figure of document.querySelectorAll(".explainer .ex-film:not(.ex-ready)")) {
  const FRAME_MILLISECONDS = 550;
  const sliders = [...figure.querySelectorAll(".ex-controls input")];
  const playButton = figure.querySelector(".ex-play");
  const layers = [...figure.querySelectorAll("[data-frame]")].map(
    (element) => [element, new Set(element.dataset.frame.split(" "))],
  );
  let timer = null;
  const resizedElements = figure.querySelectorAll(":scope > .ex-plots, .ex-panel > figcaption");

  const scrollToHighlightedNode = () => {
    const [node] = layers.find(([element, frames]) =>
      element.matches("rect[data-current]") && frames.size <= 2) ?? [];
    const diagram = node?.closest(".ex-diagram");
    if (diagram) diagram.scrollLeft = node.x.baseVal.value / node.ownerSVGElement.viewBox.baseVal.width * diagram.scrollWidth - diagram.clientWidth / 3;
  };
  const showFrame = () => {
    const index = sliders.reduce((sum, slider) => sum * (+slider.max + 1) + +slider.value, 0);
    figure.dataset.index = index;
    for (const [element, frames] of layers) {
      element.toggleAttribute("data-current", frames.has(figure.dataset.index));
    }
    // Growing but never shrinking keeps the controls in place under a finger.
    for (const element of resizedElements) element.style.minHeight = `${element.offsetHeight}px`;
    scrollToHighlightedNode();
    const caption = figure.querySelector("figcaption > [data-current]").textContent;
    for (const slider of sliders) {
      const controls = slider.parentElement;
      const value = controls.dataset.values && JSON.parse(controls.dataset.values)[slider.value];
      if (value) controls.querySelector(".ex-value").textContent = value;
      slider.setAttribute("aria-valuetext", value ? `${value}. ${caption}` : caption);
    }
  };
  const pausePlayback = () => {
    clearInterval(timer);
    timer = null;
    if (playButton) playButton.textContent = "Play";
  };
  const startPlayback = () => {
    const [slider] = sliders;
    if (slider.value === slider.max) slider.value = 0;
    showFrame();
    playButton.textContent = "Pause";
    timer = setInterval(() => {
      slider.stepUp();
      showFrame();
      if (slider.value === slider.max) pausePlayback();
    }, FRAME_MILLISECONDS);
  };

  figure.addEventListener("input", () => { pausePlayback(); showFrame(); });
  playButton?.addEventListener("click", () => (timer === null ? startPlayback() : pausePlayback()));
  for (const slider of sliders) {
    for (const button of slider.parentElement.querySelectorAll("[data-step]")) {
      button.addEventListener("click", () => {
        slider.stepUp(+button.dataset.step);
        for (const type of ["input", "change"]) slider.dispatchEvent(new Event(type, { bubbles: true }));
      });
    }
    slider.parentElement.hidden = false;
  }
  addEventListener("resize", () => resizedElements.forEach((element) => { element.style.minHeight = ""; }));
  figure.classList.add("ex-ready");
  showFrame();
}
