// Two copies of a ticket service, and a kiosk that asks them, holds a conversation with one, and sees them go.
import { connect, NoRespondersError } from 'skerry/client';

const address = process.argv[2];

async function startOffice(instance) {
  const connection = await connect(address);
  await connection.login('tickets', (message) => message.reply(`${message.text}: 4 EUR`), {
    instance,
    async onConversation(conversation) {
      conversation.confirm();
      let count = 0;
      for await (const { text } of conversation) await conversation.send(`ticket ${++count} is for ${text}`);
    },
  });
  return connection;
}

const offices = [await startOffice('office-1'), await startOffice('office-2')];

const connection = await connect(address);
const kiosk = await connection.login('kiosk', (message) => console.log(`${message.sender.service}: ${message.text}`));
const tickets = await connection.watch('tickets');
console.log(`online: ${tickets.instances.map(({ instance }) => instance).join(', ')}`);

// By its name alone, any instance answers. The reply's sender is the address of the one that did.
const reply = await kiosk.request('tickets', 'harbour', { timeoutMs: 2000 });
console.log(reply.text);

// A conversation stays on one instance, which can therefore count.
const order = await kiosk.begin(reply.sender);
for (const passenger of ['Astrid', 'Bo']) {
  await order.send(passenger);
  console.log((await order.receive()).text);
}
await order.end();

// Closing a connection logs out. With nobody online, a send fails at once.
await Promise.all(offices.map((office) => office.close()));
try {
  await kiosk.send('tickets', 'airport');
} catch (error) {
  if (!(error instanceof NoRespondersError)) throw error;
  console.log('the offices have closed');
}

await connection.close();
