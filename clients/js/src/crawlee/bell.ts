/** Lets one loop sleep until something happens. A ring while it is awake ends its next sleep. */
export class Bell {
  #hasRung = false;
  #wake: (() => void) | undefined;

  ring(): void {
    this.#hasRung = true;
    this.#wake?.();
  }

  async sleep(atMostMs: number): Promise<void> {
    if (!this.#hasRung) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((wake) => {
        this.#wake = wake;
        timer = setTimeout(wake, Math.ceil(atMostMs));
      });
      clearTimeout(timer);
    }
    this.#hasRung = false;
  }
}
