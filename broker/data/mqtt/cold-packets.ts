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
