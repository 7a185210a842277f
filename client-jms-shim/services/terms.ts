import { MAX_IN_FLIGHT } from '../../topics/extensions.ts';
import { MAX_INSTANCE_BYTES } from '../../topics/services.ts';
import { checkFunction, checkOptions, wholeInRange } from '../checks.ts';
import type { UndeliveredError } from '../errors.ts';
import { isName, newTag } from '../identity.ts';
import type { Settings } from '../options.ts';
import { checkService } from './addresses.ts';
import type { Conversation } from './conversations/conversation.ts';
import type { ServiceMessage } from './service-message.ts';

/** The message is acknowledged when the handler has finished. If that throws, the sender is told. */
export type MessageHandler = (message: ServiceMessage) => unknown;

/** It calls `confirm` or `abort`. If it finishes without either, or throws, the conversation is aborted. */
export type ConversationHandler = (conversation: Conversation) => unknown;

export interface LoginOptions {
  /** The MQTT client id, which no other login or client in the cluster may have. By default, a random one. */
  instance?: string;
  /** How many handlers run at once. They start in the order of arrival. By default 256. */
  concurrency?: number;
  /** Without it, conversations that others begin are refused. */
  onConversation?: ConversationHandler;
  /** Hears of the sends that were not delivered. By default, the connection's `onError`. */
  onUndelivered?: (error: UndeliveredError) => void;
  /** The largest message that is taken in a conversation. By default 64 MiB. */
  maxMessageBytes?: number;
  /** Aborts the login while it is being made. */
  signal?: AbortSignal;
}

/** What a login has asked for, checked and complete. */
export interface Terms extends Required<Omit<LoginOptions, 'onConversation' | 'signal'>> {
  service: string;
  onMessage: MessageHandler;
  onConversation: ConversationHandler | undefined;
}

/** The other half of the broker's largest window is for answers. */
const MAX_CONCURRENCY = MAX_IN_FLIGHT / 2;
const MIB = 2 ** 20;
const OPTIONS = ['instance', 'concurrency', 'onConversation', 'onUndelivered', 'maxMessageBytes', 'signal'] as const;

export function termsOf(service: string, onMessage: MessageHandler, options: LoginOptions, settings: Settings): Terms {
  checkOptions('login', options, OPTIONS);
  const { instance = newTag(), concurrency = 256, maxMessageBytes = 64 * MIB } = options;
  const { onConversation, onUndelivered = settings.onError } = options;
  if (!isName(instance) || Buffer.byteLength(instance) > MAX_INSTANCE_BYTES) {
    throw new TypeError(`instance is not valid: give 1 to ${MAX_INSTANCE_BYTES} bytes, with no control character`);
  }
  checkFunction('onUndelivered', onUndelivered);
  return {
    service: checkService(service),
    instance,
    concurrency: wholeInRange('concurrency', concurrency, 1, MAX_CONCURRENCY),
    maxMessageBytes: wholeInRange('maxMessageBytes', maxMessageBytes, 1, 1024 * MIB),
    onMessage: checkFunction('onMessage', onMessage),
    onConversation: onConversation === undefined ? undefined : checkFunction('onConversation', onConversation),
    onUndelivered: (error) => queueMicrotask(() => onUndelivered(error)),
  };
}
