<!-- A Windows service, for WinSW 2. docs/install.md has the steps. It has not been tested. -->
<service>
  <id>skerrymanager</id>
  <name>Skerry manager</name>
  <description>The manager of a Skerry publish/subscribe network.</description>
  <executable>node</executable>
  <startarguments>"%BASE%\node_modules\skerry\dist\cli\main.js" manager --config "%ProgramData%\skerry\manager.toml"</startarguments>
  <stoparguments>"%BASE%\node_modules\skerry\dist\cli\main.js" stop manager --config "%ProgramData%\skerry\manager.toml"</stoparguments>
  <stoptimeout>20 sec</stoptimeout>
  <onfailure action="restart" delay="2 sec"/>
  <logpath>%ProgramData%\skerry\logs</logpath>
  <logmode>rotate</logmode>
  <serviceaccount>
    <domain>NT AUTHORITY</domain>
    <user>LocalService</user>
  </serviceaccount>
</service>
