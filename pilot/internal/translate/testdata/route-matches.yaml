apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  http:
  - name: picky
    match:
    - {name: path, uri: {prefix: /Cart}, ignoreUriCase: true, headers: {User: {regex: "a.*"}, debug: {}}}
    - {name: query, method: {exact: GET}, authority: {prefix: cart}, queryParams: {id: {exact: "1"}}}
    - {name: without, withoutHeaders: {user: {exact: bo}}, sourceLabels: {app: web}}
    - {name: others, sourceNamespace: elsewhere}
    directResponse: {status: 418, body: {string: tea}}
