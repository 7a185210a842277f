import quick, { LONG } from '../ava.config.js';

export default { ...quick, files: LONG };
