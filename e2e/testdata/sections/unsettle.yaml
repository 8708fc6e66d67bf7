apiVersion: unsettle.dev/v1
kind: Config
controllers:
  - {name: site, command: [../../../bin/site], env: {SECTIONS: "${FAKE_cms}/sections"}, isolate: false}
manifests: [../site/crd.yaml]
fakes:
  - {name: cms, http: {routes: [{name: sections, path: /sections, reply: {body: [news, sport]}}]}}
