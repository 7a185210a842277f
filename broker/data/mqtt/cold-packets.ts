import mqtt, { type Packet } from 'mqtt-packet';
import { MalformedError } from '../../../wire/bytes.ts';
import { Reason, type Version, Violation } from './codes.ts';

// Every packet but PUBLISH and its acknowledgements goes through mqtt-packet.

// Otherwise it builds 65,536 buffers on first use.
mqtt.writeToStream.cacheNumbers = false;

export function parsePacket(bytes: Buffer, protocolVersion: Version): Packet {
  let packet: Packet | undefined;
  try {
    const parser = mqtt.parser({ protocolVersion });
    parser.on('packet', (parsed) => {
      packet = parsed;
    });
    parser.parse(bytes);
  } catch (error) {
    const { message } = error as Error;
    if (message === 'Invalid protocol version') throw new Violation(Reason.unsupportedProtocolVersion, message);
    throw new MalformedError(message);
  }
  if (!packet) throw new MalformedError('a packet is cut short');
  return packet;
}

export function generatePacket(packet: Packet, protocolVersion: Version): Buffer {
  return mqtt.generate(packet, { protocolVersion });
}

/** mqtt-packet puts U+FFFD where bytes are not UTF-8, and the specification wants them refused [MQTT-1.5.4-1]. */
export function checkText(text: string, packet: Buffer): void {
  if (text.includes('\0') || (text.includes('\ufffd') && !packet.includes(text))) {
    throw new MalformedError('a string holds a null character or is not UTF-8');
  }
}

/** User properties are allowed everywhere. mqtt-packet gives any other that is there twice as an array. */
export function checkProperties(properties: object | undefined, allowed: string[], packet: Buffer): void {
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name === 'userProperties') {
      for (const text of Object.entries(value).flat(2)) checkText(String(text), packet);
    } else if (!allowed.includes(name) || value === null) throw new MalformedError(`property ${name} is out of place`);
    else if (Array.isArray(value)) throw new Violation(Reason.protocolError, `property ${name} is there twice`);
  }
}
