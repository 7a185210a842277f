// Loaded into every process and thread of `npm run test:lts`. The SQLite in node_modules/ is built for another Node.js.
import { registerHooks } from 'node:module';

const parentURL = new URL('../.lts/package.json', import.meta.url).href;

registerHooks({
  resolve: (specifier, context, next) =>
    next(specifier, specifier === 'better-sqlite3' ? { ...context, parentURL } : context),
});
