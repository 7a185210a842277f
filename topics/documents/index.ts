// Reads and writes the documents of WS-Notification, for the door and for the library.

export { DocumentError, describe, type FaultName } from './document-error.ts';
export { type Endpoint, readEndpoint, writeEndpoint, writeReferenceHeaders } from './endpoint.ts';
export { declare, NS } from './namespaces.ts';
export {
  type Notification,
  readNotificationMessage,
  readNotify,
  writeNotificationMessage,
  writeNotify,
} from './notify.ts';
export { endpointFromJson, NO_TOPIC, PRODUCER_PROPERTY, userPropertiesOf, WRAPPED_PROPERTY } from './on-mqtt.ts';
export { elementOf, type Payload, type PayloadElement, readPayload, writePayload } from './payload.ts';
export { contentOf, ownChildren, partsOf } from './structure.ts';
export {
  type ContentFilter,
  readSubscribe,
  type SubscribeRequest,
  writeSubscribe,
} from './subscribe.ts';
export {
  formatDateTime,
  parseTermination,
  readTermination,
  resolveTermination,
  type Termination,
  writeTermination,
} from './termination.ts';
export { MQTT_DIALECT, readTopic, readTopicExpression, writeTopic, writeTopicExpression } from './topic-element.ts';
