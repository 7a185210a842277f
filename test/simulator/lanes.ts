import { Switchboard } from '../../broker/data/lanes/inside/switchboard.ts';
import { lanesSetting, planLanes } from '../../broker/data/lanes/settings.ts';
import { LOCAL_PATH, streamPair } from './streams.ts';
import { Process } from './time.ts';

const START_MS = 80;

export const plansOf = (lanes) => planLanes(lanesSetting.parse(lanes));

/** A lane's thread, as a process of its own beside the broker's. */
export class LaneWorker {
  static #lastPid = 0;
  pid = ++LaneWorker.#lastPid;
  #ends = [];
  #switchboard;

  constructor(
    private readonly host,
    readonly lane,
    private readonly ended,
  ) {
    const { timeline } = host.world;
    const path = { ...LOCAL_PATH, delayMs: () => host.laneDelayMs() };
    this.parent = host.process;
    this.process = new Process(timeline);
    // Its clock has another zero.
    this.process.skippedMs = 1000 * this.pid;
    const [near, far] = streamPair(timeline, { process: this.parent, path }, { process: this.process, path });
    this.link = near;
    this.#ends.push(far);
    this.process.pause(START_MS);
    this.process.run(() => {
      this.#switchboard = new Switchboard(this.process, far, () => ({ cpuMs: 0, memoryBytes: 0 }));
    });
  }

  handOver(line, stream) {
    if (this.host.keepsSockets || !stream.moveTo) return false;
    const moved = stream.moveTo(this.process);
    this.#ends.push(moved);
    this.process.after(this.host.laneDelayMs(), () => this.#switchboard.arrived(line, moved));
    return true;
  }

  kill() {
    if (!this.process.alive) return;
    this.process.alive = false;
    for (const end of this.#ends) end.destroy();
    this.host.workers.delete(this);
    this.parent.after(1, () => this.ended('it was killed'));
  }
}
