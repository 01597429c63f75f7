/** Lets one loop sleep until something happens. A notification while the loop is awake ends its next wait. */
export class Notify {
  #isNotified = false;
  #wake: (() => void) | undefined;

  notify(): void {
    this.#isNotified = true;
    this.#wake?.();
  }

  async wait(atMostMs: number): Promise<void> {
    if (!this.#isNotified) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((wake) => {
        this.#wake = wake;
        timer = setTimeout(wake, Math.ceil(atMostMs));
      });
      clearTimeout(timer);
    }
    this.#isNotified = false;
  }
}
