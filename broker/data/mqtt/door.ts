import type { Stream } from '../../../wire/network.ts';
import type { Visitor } from '../../access/permit.ts';
import type { Context } from '../../context.ts';
import type { Data } from '../data.ts';
import { Connection, type Door } from './connection.ts';

/** The MQTT door. */
export class MqttDoor implements Door {
  readonly connected = new Map<string, Connection>();
  open = true;

  constructor(
    readonly context: Context,
    readonly data: Data,
  ) {}

  accept(stream: Stream, _visitor: Visitor): void {
    new Connection(this, stream);
  }

  close(): void {
    this.open = false;
    for (const connection of this.connected.values()) connection.close('shutdown');
  }
}
