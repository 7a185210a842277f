// An instance of `till` that is a process of its own, to be killed. It echoes what is said in a conversation, and begins
// one with `audit`.
import { connect } from '../../client-jms-shim/index.ts';
import { ignore } from '../../wire/ignore.ts';
import { LOOPBACK } from '../../wire/net/address.ts';

async function echo(conversation) {
  conversation.confirm();
  for await (const { bytes } of conversation) await conversation.send(bytes);
}

const connection = await connect({ address: LOOPBACK, failover: false });
const till = await connection.login('till', ignore, { instance: 'doomed', onConversation: echo });
await (await till.begin('audit')).send('opened');
console.log('ready');
