package traffic

import (
	"fmt"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// callEach takes a method and some targets, and prints who answers for each.
const callEach = `
import sys, grpc, re
for target in sys.argv[2:]:
    reply = grpc.insecure_channel("xds:///" + target).unary_unary(sys.argv[1])(b"", timeout=60, wait_for_ready=True)
    print(re.search(rb'"Name":"(\w+)"', reply)[1].decode())
`

// gRPC's C core, which Python, C++, Ruby and PHP share, rejects more than Go's gRPC does.
func TestCCoreClientTakesEveryRule(t *testing.T) {
	python, p := harness.Program(t, "grpc-python"), sharedPlayground(t)
	args, want := []string{"-c", callEach, echo.GRPCMethod}, ""
	for _, c := range []struct{ policy, route string }{
		{policy: "loadBalancer: {simple: LEAST_REQUEST}"},
		{policy: "loadBalancer: {simple: RANDOM, warmup: {duration: 1s}}"},
		{policy: "loadBalancer: {consistentHash: {httpHeaderName: user}}"},
		{policy: "loadBalancer: {consistentHash: {useSourceIp: true, maglev: {}}}"},
		{policy: "connectionPool: {http: {http2MaxRequests: 5}}, outlierDetection: {failurePercentageThreshold: 50, consecutive5xxErrors: 3}"},
		{route: "timeout: 50s, retries: {attempts: 2, retryOn: unavailable, perTryTimeout: 20s}, fault: {delay: {fixedDelay: 1ms, percentage: {value: 100}}},"},
		{route: "match: [{uri: {prefix: /fairway}, withoutHeaders: {user: {regex: a.*}}}], headers: {request: {set: {user: b}}}, mirror: {host: echo, subset: v1},"},
	} {
		s := serve(t, destinationRule(versions+"\n\ttrafficPolicy: {"+c.policy+"}"), routing("\n\thttp: [{"+c.route+to("v2")+"}]"))
		args, want = append(args, fmt.Sprint(s.host, ":", grpcPort)), want+"v2\n"
	}
	got, err := harness.Command{Path: python, Args: args, Env: []string{"GRPC_XDS_BOOTSTRAP_CONFIG=" + p.grpcBootstrap}}.Output(t.Context())
	harness.Must(t, err)
	equal(t, "the backends", got, want)
}
