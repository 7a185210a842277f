import { createCipheriv } from 'node:crypto';
import { Random } from '../simulator/random.ts';

/** Gives JSON readings of about 200 bytes, with as much noise as real sensors have. */
export function telemetry(count, seed = 1) {
  const random = new Random(seed);
  const reading = (low, high, digits) => Number(random.between(low, high).toFixed(digits));
  return Array.from({ length: count }, (_, sequence) =>
    JSON.stringify({
      sequence,
      device: `pump-${Math.floor(random.between(100, 140))}`,
      time: new Date(Date.UTC(2030, 0, 1) + 250 * sequence + reading(0, 200, 0)).toISOString(),
      temperatureC: reading(40, 70, 2),
      pressureKPa: reading(300, 420, 1),
      flowLPerMin: reading(10, 90, 2),
      vibrationMmPerS: reading(0, 4, 3),
      state: random.chance(0.95) ? 'running' : 'stopped',
      quality: 'good',
    }),
  );
}

/** Bytes that do not shrink, and are the same for the same seed. */
export function noise(bytes, seed = 1) {
  const key = Buffer.alloc(16);
  key.writeUInt32BE(seed);
  return createCipheriv('aes-128-ctr', key, Buffer.alloc(16)).update(Buffer.alloc(bytes));
}
