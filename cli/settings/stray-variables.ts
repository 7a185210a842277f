import { CONFIG_VARIABLE, catalogue, VARIABLE_PREFIX } from './catalogue.ts';
import { nearest } from './nearest.ts';
import { brokerSchema, managerSchema } from './schemas.ts';

const OF_CLIENTS = ['SKERRY_USERNAME', 'SKERRY_PASSWORD'];

/**
 * A warning for each SKERRY_* variable that is no setting. It is not an error, because the environment is shared:
 * container platforms add variables named after a service.
 */
export function describeStrayVariables(environment: NodeJS.ProcessEnv): string[] {
  const settings = [...catalogue(brokerSchema), ...catalogue(managerSchema)];
  const known = [CONFIG_VARIABLE, ...OF_CLIENTS, ...settings.map((setting) => setting.variable)];
  return Object.keys(environment)
    .filter((name) => name.startsWith(VARIABLE_PREFIX) && !known.includes(name))
    .map((name) => {
      const meant = nearest(name, known);
      return `the variable ${name} is not a setting and is ignored${meant ? `: did you mean ${meant}?` : ''}`;
    });
}
