apiVersion: unsettle.dev/v1
kind: Scenario
name: exec-and-logs
fakes:
  - name: db
    pods: app=web
    exec:
      - {name: init, command: "db init *"}
      - {name: up, command: db status, after: init, stdout: primary}
      - {name: empty, command: db status, stderr: not initialised, exit: 3}
      - {name: version, command: sql, stdin: "SELECT version()*", stdout: "17"}
    logs:
      - {name: boot, stdout: "starting\nready\n"}
steps:
  - apply: web.yaml
  - assert: condition(get('Pod', 'web'), 'Ready').status == 'True'
  - inject: {name: cut, match: {fake: db, op: empty}, do: reject, reset: true}
  - apply:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: first}
      data: {do: call, a: spdy db status, b: websocket db status, c: spdy sql < SELECT version();, d: websocket sql < SELECT version();, e: log}
  - assert:
      resource:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: first}
        data: {a.answer: "exit 3: not initialised", b.answer: "exit 3: not initialised", c.answer: "17", d.answer: "17", e.answer: "ready\n"}
  - inject: {name: lost, match: {fake: db, where: "request.command.endsWith('--force')"}, do: lose-reply}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: init}, data: {do: call, a: websocket db init --force}}
  - assert: "'a.answer' in get('ConfigMap', 'init').data && fakes.db.ran.init && fakes.db.calls.filter(c, c.op == 'init').size() == 2"
  - fake: {name: db, rule: up, output: {stdout: replica}}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: second}, data: {do: call, a: spdy db status}}
  - assert: get('ConfigMap', 'second').data['a.answer'] == 'replica'
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: calls-by-name
fakes:
  - name: web
    pods: app=web
    ports: [8080]
    http: {routes: [{name: who, path: /who, reply: {body: web}}]}
  - name: cloud
    hosts: [api.cloud.invalid]
    http: {routes: [{name: who, path: /who, reply: {body: cloud}}]}
    grpc: {descriptors: ledger.protoset, methods: [{name: Add, reply: {value: added}}]}
steps:
  - apply: web.yaml
  - assert: condition(get('Pod', 'web'), 'Ready').status == 'True'
  - inject: {name: outage, match: {fake: cloud, op: Add, where: "request.object.value == 'coin'"}, do: reject, code: 503}
  - inject: {name: busy, match: {fake: web}, do: reject, times: 2}
  - apply:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: order}
      data:
        do: call
        service: get http://web.${NAMESPACE}.svc/who
        pod: get https://web.peers.${NAMESPACE}.svc.cluster.local:8080/who
        address: get https://POD_IP:8080/who
        pod-proxy: proxy pods/web:8080/proxy/who
        service-proxy: proxy services/https:web:80/proxy/who
        outside: get https://api.cloud.invalid/who
        rpc: grpc api.cloud.invalid:443
  - assert:
      resource:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: order}
        data: {service.answer: web, pod.answer: web, address.answer: web, pod-proxy.answer: web, service-proxy.answer: web, outside.answer: cloud, rpc.answer: added}
---
apiVersion: unsettle.dev/v1
kind: Scenario
name: own-program
description: The first reply is lost, so the controller counts twice.
fakes:
  - {name: counter, program: {command: [python3, counter.py]}}
steps:
  - apply: web.yaml
  - inject: {name: refused, match: {fake: counter, op: connect}, do: reject}
  - inject: {name: lost, match: {fake: counter, op: send, where: "request.object.startsWith('INCR')"}, do: lose-reply}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}, data: {do: call, a: "count 127.0.0.1:${FAKE_counter_PORT}"}}
  - assert: get('ConfigMap', 'order').data['a.answer'] == '2\n'
