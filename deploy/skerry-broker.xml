<!-- A Windows service, for WinSW 2. docs/install.md has the steps. It has not been tested. -->
<service>
  <id>skerrybroker</id>
  <name>Skerry broker</name>
  <description>The broker of a Skerry publish/subscribe network.</description>
  <executable>node</executable>
  <startarguments>"%BASE%\node_modules\skerry\dist\cli\main.js" broker --config "%ProgramData%\skerry\broker.toml"</startarguments>
  <stoparguments>"%BASE%\node_modules\skerry\dist\cli\main.js" stop broker --config "%ProgramData%\skerry\broker.toml"</stoparguments>
  <stoptimeout>20 sec</stoptimeout>
  <onfailure action="restart" delay="2 sec"/>
  <logpath>%ProgramData%\skerry\logs</logpath>
  <logmode>rotate</logmode>
  <serviceaccount>
    <domain>NT AUTHORITY</domain>
    <user>LocalService</user>
  </serviceaccount>
</service>
