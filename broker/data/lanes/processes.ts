import { type ChildProcess, fork } from 'node:child_process';
import { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { ignore } from '../../../wire/ignore.ts';
import type { Stream } from '../../../wire/net/network.ts';
import type { Logger } from '../../../wire/program/logger.ts';
import { LINK_DESCRIPTOR } from './records.ts';
import type { Spawn, Worker } from './thread.ts';

/** Node can give a socket to another process, and not to another thread. So each of a lane's threads is a process. */
class LaneProcess implements Worker {
  readonly link: Stream;
  readonly #child: ChildProcess;

  constructor(lane: string, logger: Logger, ended: (cause: string) => void) {
    // The name is there for whoever lists the processes.
    this.#child = fork(new URL('./inside/main.js', import.meta.url), [lane], {
      execArgv: [],
      stdio: ['ignore', 'ignore', 'pipe', 'ipc', 'overlapped'],
    });
    // Such as the stack of a crash, which would otherwise be raw text beside a log of JSON.
    this.#child.stderr
      ?.setEncoding('utf8')
      .on('error', ignore)
      .on('data', (text: string) => logger.warn(`a process of lane ${lane} writes: ${text.trim()}`));
    // A process that could not be started has none.
    const link = (this.#child.stdio?.[LINK_DESCRIPTOR] ?? new Socket()) as Socket;
    this.link = link.on('error', ignore);
    this.#child.on('error', ({ code }: NodeJS.ErrnoException) => ended(`its process has failed (${code})`));
    this.#child.on('exit', (code, signal) => ended(`its process has ended with ${signal ?? `the code ${code}`}`));
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  handOver(line: number, stream: Stream): boolean {
    if (!(stream instanceof Socket) || stream instanceof TLSSocket || stream.readableEnded || stream.destroyed) {
      return false;
    }
    // This end must not answer a close that it has seen already: the child sees it too.
    stream.allowHalfOpen = true;
    while (stream.read() !== null);
    // A paused socket goes on reading, and Node has no public way to stop that.
    (stream as Socket & { _handle: { readStop(): void } })._handle.readStop();
    this.#child.send(line, stream, { keepOpen: true }, ignore);
    return true;
  }

  kill(): void {
    this.#child.kill('SIGKILL');
    this.link.destroy();
  }
}

/** Node reports some failures to start a process as events, and throws others, such as a lack of memory. */
export function spawnerOf(logger: Logger): Spawn {
  return (lane, ended) => {
    try {
      return new LaneProcess(lane, logger, ended);
    } catch (error) {
      setImmediate(ended, `its process has failed (${(error as NodeJS.ErrnoException).code})`);
      return { pid: undefined, link: new Socket().on('error', ignore), handOver: () => false, kill: ignore };
    }
  };
}
