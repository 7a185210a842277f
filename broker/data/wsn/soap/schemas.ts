import { NS } from '../../../../topics/documents/index.ts';
import { type Content, type Markup, xml } from '../../../../wire/xml/index.ts';
import { isAboutTime, LISTS } from './fault.ts';
import { type Detail, faultsOf, OPERATION_NAMES } from './operations.ts';

// Just enough XML Schema for a client to write the requests that the door takes, and to read what it answers.

const ENDPOINT = 'wsa:EndpointReferenceType';
const EXPRESSION = 'wsnt:ExpressionType';
const OPTIONAL = xml` minOccurs="0"`;
const ANY_NUMBER = xml` minOccurs="0" maxOccurs="unbounded"`;
const NILLABLE = xml` nillable="true"`;

const part = (name: string, type: string, ...more: Markup[]): Markup =>
  xml`<xs:element name="${name}" type="${type}"${more}/>`;
const reference = (name: string, occurs?: Markup): Markup => xml`<xs:element ref="${name}"${occurs}/>`;
const anything = (namespace: string, occurs?: Markup): Markup =>
  xml`<xs:any namespace="${namespace}" processContents="skip"${occurs}/>`;
const type = (name: string, ...parts: Content[]): Markup =>
  xml`<xs:complexType name="${name}"><xs:sequence>${parts}</xs:sequence></xs:complexType>`;
const element = (name: string, ...parts: Content[]): Markup =>
  xml`<xs:element name="${name}"><xs:complexType><xs:sequence>${parts}</xs:sequence></xs:complexType></xs:element>`;
const empty = (...names: string[]): Markup[] => names.flatMap((name) => [element(name), element(`${name}Response`)]);

export const DETAILS: Detail[] = [...new Set(OPERATION_NAMES.flatMap(faultsOf))];

export const localName = (detail: Detail): string => detail.replace(/.*:/, '');

function faults(prefix: string): Markup[] {
  return DETAILS.filter((detail) => detail.startsWith(`${prefix}:`)).map((detail) => {
    const listed = LISTS[detail];
    return element(
      localName(detail),
      reference('bf:Timestamp'),
      reference('bf:Description'),
      listed && part(listed, 'xs:QName', ANY_NUMBER),
      isAboutTime(detail) ? part('MinimumTime', 'xs:dateTime') : undefined,
    );
  });
}

function schema(prefix: keyof typeof NS, imports: (keyof typeof NS)[], ...content: Content[]): Markup {
  return xml`
    <xs:schema targetNamespace="${NS[prefix]}" elementFormDefault="qualified">
      ${imports.map((other) => xml`<xs:import namespace="${NS[other]}"/>`)}
      ${content}
      ${faults(prefix)}
    </xs:schema>`;
}

const BASE_TYPES = [
  xml`
    <xs:complexType name="ExpressionType">
      <xs:simpleContent>
        <xs:extension base="xs:string"><xs:attribute name="Dialect" type="xs:anyURI"/></xs:extension>
      </xs:simpleContent>
    </xs:complexType>
    <xs:simpleType name="TimeOrDuration"><xs:union memberTypes="xs:dateTime xs:duration"/></xs:simpleType>`,
  type(
    'FilterType',
    reference('wsnt:TopicExpression', ANY_NUMBER),
    reference('wsnt:MessageContent', ANY_NUMBER),
    xml`<xs:any namespace="##other" processContents="lax"${ANY_NUMBER}/>`,
  ),
  type('PolicyType', reference('wsnt:UseRaw', OPTIONAL), anything('##other', ANY_NUMBER)),
  type('PayloadType', anything('##any')),
  part('TopicExpression', EXPRESSION),
  part('MessageContent', EXPRESSION),
  element('UseRaw'),
  element(
    'NotificationMessage',
    part('SubscriptionReference', ENDPOINT, OPTIONAL),
    part('Topic', EXPRESSION, OPTIONAL),
    part('ProducerReference', ENDPOINT, OPTIONAL),
    part('Message', 'wsnt:PayloadType'),
  ),
];

const BASE_OPERATIONS = [
  element('Notify', reference('wsnt:NotificationMessage', xml` maxOccurs="unbounded"`)),
  element(
    'Subscribe',
    part('ConsumerReference', ENDPOINT),
    part('Filter', 'wsnt:FilterType', OPTIONAL),
    part('InitialTerminationTime', 'wsnt:TimeOrDuration', OPTIONAL, NILLABLE),
    part('SubscriptionPolicy', 'wsnt:PolicyType', OPTIONAL),
  ),
  element(
    'SubscribeResponse',
    part('SubscriptionReference', ENDPOINT),
    part('CurrentTime', 'xs:dateTime'),
    part('TerminationTime', 'xs:dateTime', NILLABLE),
  ),
  element('GetCurrentMessage', part('Topic', EXPRESSION)),
  element('GetCurrentMessageResponse', anything('##other', ANY_NUMBER)),
  element('Renew', part('TerminationTime', 'wsnt:TimeOrDuration', NILLABLE)),
  element('RenewResponse', part('TerminationTime', 'xs:dateTime', NILLABLE), part('CurrentTime', 'xs:dateTime')),
  element('CreatePullPoint'),
  element('CreatePullPointResponse', part('PullPoint', ENDPOINT), anything('##other', ANY_NUMBER)),
  element('GetMessages', part('MaximumNumber', 'xs:nonNegativeInteger', OPTIONAL)),
  element('GetMessagesResponse', reference('wsnt:NotificationMessage', ANY_NUMBER), anything('##other', ANY_NUMBER)),
  empty('Unsubscribe', 'PauseSubscription', 'ResumeSubscription', 'DestroyPullPoint'),
];

const BROKERED_OPERATIONS = [
  element(
    'RegisterPublisher',
    part('PublisherReference', ENDPOINT, OPTIONAL),
    part('Topic', EXPRESSION, ANY_NUMBER),
    part('Demand', 'xs:boolean', OPTIONAL),
    part('InitialTerminationTime', 'xs:dateTime', OPTIONAL),
  ),
  element(
    'RegisterPublisherResponse',
    part('PublisherRegistrationReference', ENDPOINT),
    part('ConsumerReference', ENDPOINT),
  ),
  empty('DestroyRegistration'),
];

/** They use the prefix `xs`, and those of `NS`. */
export const SCHEMAS = [
  schema('sk', [], part('Selector', 'xs:string'), xml`<xs:attribute name="sequence" type="xs:long"/>`),
  schema(
    'wsa',
    ['sk'],
    xml`
      <xs:complexType name="EndpointReferenceType">
        <xs:sequence>
          ${part('Address', 'xs:anyURI')}
          ${part('ReferenceParameters', 'wsa:Parameters', OPTIONAL)}
        </xs:sequence>
        <xs:attribute ref="sk:sequence"/>
      </xs:complexType>`,
    type('Parameters', anything('##any', ANY_NUMBER)),
  ),
  schema('bf', [], part('Timestamp', 'xs:dateTime'), part('Description', 'xs:string')),
  schema('r', ['bf']),
  schema('wsnt', ['wsa', 'bf'], BASE_TYPES, BASE_OPERATIONS),
  schema('br', ['wsa', 'bf', 'wsnt'], BROKERED_OPERATIONS),
];
