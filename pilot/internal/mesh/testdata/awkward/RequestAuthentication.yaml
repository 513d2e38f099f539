apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: tokens, namespace: a}
spec:
  selector: {matchLabels: {app: web}}
  jwtRules:
  - issuer: inline
    jwks: '{"keys": [{"kty": "oct", "k": "c2VjcmV0"}, {"kty": "RSA", "e": "Aw", "n": "_____________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________________w"}]}'
    audiences: [shop]
    fromHeaders: [{name: x-token, prefix: "Token "}]
    fromParams: [token]
    fromCookies: [session]
    forwardOriginalToken: true
    outputPayloadToHeader: x-payload
    outputClaimToHeaders: [{header: x-user, claim: user.name}, {header: x-tier, claim: "https://id.example/tier"}]
    spaceDelimitedClaims: [roles]
    presence: REQUIRED
  - {issuer: remote, jwksUri: "https://id.example/keys", timeout: 1s, fromParams: [token]}
  - issuer: https://id.example
