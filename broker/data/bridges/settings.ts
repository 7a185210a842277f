import { z } from 'zod';
import { isFilter, isShared, isTopic } from '../../../topics/filters.ts';
import { name, path, text, wholeNumber } from '../../../wire/program/settings.ts';
import { EVERYTHING } from '../../access/client-permit.ts';
import { maySubscribe } from '../rights.ts';
import { isSystem } from '../system-topics.ts';

const MAX_TEXT_BYTES = 65_535;

const url = text(
  'an mqtt, mqtts, ws or wss URL without a login (use username and password), such as mqtts://broker.example.com:8883',
  (value) => /^(mqtts?:\/\/[^\s/?#@]+\/?|wss?:\/\/[^\s/?#@]+([/?][^\s#]*)?)$/i.test(value) && URL.canParse(value),
);

const fits = (value: string): boolean => Buffer.byteLength(value) <= MAX_TEXT_BYTES && !value.includes('\0');
const words = text('text in quotes', (value) => value !== '' && fits(value));

const filters = z
  .array(
    text('a topic filter that is not shared, such as plant/#', (value) => isFilter(value) && !isShared(value)),
    { error: 'a list of topic filters, such as ["plant/#"]' },
  )
  .default([]);

const prefix = text(
  'the start of a topic, without wildcards and ending in a slash, such as "sites/harbour/"',
  (value) => value === '' || (isTopic(value) && value.endsWith('/') && !isShared(value)),
).default('');

const file = path.optional().meta({ value: 'FILE' });
const switchedOn = z.boolean({ error: 'true or false' }).default(true);

const keys = z.strictObject({
  name,
  url: url.meta({ secret: true }),
  in: filters,
  out: filters,
  localPrefix: prefix,
  remotePrefix: prefix,
  username: words.optional().meta({ secret: true }),
  password: words.optional().meta({ secret: true }),
  passwordFile: file,
  clientId: words.optional(),
  tlsCa: file,
  tlsCert: file,
  tlsKey: file,
  tlsServerName: text('a host name, such as broker.example.com', (value) =>
    /^(?![\d.]+$)[\w.-]+$/.test(value),
  ).optional(),
  tlsAlpn: text('a protocol name, such as "mqtt"', (value) => /^[!-~]{1,255}$/.test(value)).optional(),
  tlsVerify: switchedOn,
  maxQos: z.literal([0, 1], { error: '0 or 1' }).default(1),
  retain: switchedOn,
  protocol: z.enum(['auto', '5', '3.1.1'], { error: '"auto", "5" or "3.1.1"' }).default('auto'),
  tryPrivate: switchedOn,
  keepAliveS: wholeNumber(1, 65_535).default(30),
  remoteName: name.optional(),
});

export type BridgeSettings = z.output<typeof keys>;

function faultOf(bridge: BridgeSettings): string | undefined {
  const { localPrefix, remotePrefix, tlsCa, tlsCert, tlsKey, tlsServerName, tlsAlpn, password, passwordFile } = bridge;
  const all = [...bridge.in, ...bridge.out];
  const whole = all.flatMap((filter) => [localPrefix + filter, remotePrefix + filter]);
  const reserved = all.map((filter) => localPrefix + filter).find((f) => isSystem(f) || !maySubscribe(EVERYTHING, f));
  if (all.length === 0) return 'it carries nothing: set in or out, as in out = ["plant/#"]';
  if (!whole.every((filter) => isFilter(filter) && fits(filter)))
    return 'a filter is too long with its prefix: shorten it';
  if (reserved) return `${reserved} is reserved here: remove that filter, or set a local_prefix`;
  if (password && passwordFile) return 'it has both password and password_file: remove one';
  if ((password || passwordFile) && !bridge.username) return 'it has a password but no username: set one';
  if (!tlsCert !== !tlsKey) return 'tls_cert and tls_key go together: set both';
  const secured = tlsCa || tlsCert || tlsServerName || tlsAlpn || !bridge.tlsVerify;
  if (secured && !/^(mqtts|wss):/i.test(bridge.url)) return 'it has tls_ keys, so its url must start with mqtts or wss';
  return undefined;
}

export const bridgeSettings = keys.superRefine((bridge, context) => {
  const message = faultOf(bridge);
  if (message) context.addIssue({ code: 'custom', message });
});

export const bridgesSetting = z
  .array(bridgeSettings, { error: 'tables that each begin with [[bridges]]' })
  .superRefine((bridges, context) => {
    const twice = bridges.find((one, index) => bridges.findIndex((other) => other.name === one.name) < index);
    if (twice) context.addIssue({ code: 'custom', message: `two bridges are named ${twice.name}: rename one` });
  })
  .default([])
  .meta({ description: 'connections to other MQTT brokers' });
