/** Each exports `measure`, which prints its tables. */
export const PARTS = {
  speed: './speed/speed.js',
  paths: './speed/paths.js',
  requests: './speed/requests.js',
  ordered: './speed/ordered.js',
  lanes: './lanes/lanes.js',
  connections: './growth/connections.js',
  subscriptions: './growth/subscriptions.js',
  retained: './growth/retained.js',
  backlog: './growth/backlog.js',
  control: './simulated/control.js',
  presence: './simulated/presence.js',
  'fan-out': './simulated/fan-out.js',
  soak: './growth/soak.js',
};
