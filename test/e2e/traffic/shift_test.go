package traffic

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestShiftingToANewSubsetLosesNoRequest(t *testing.T) {
	subsets := func(names ...string) object {
		var list []string
		for _, name := range names {
			list = append(list, fmt.Sprintf("{name: %s, labels: {version: %[1]s}}", name))
		}
		return destinationRule("{host: echo, subsets: [" + strings.Join(list, ", ") + "]}")
	}
	s := newService(t)
	// Retries would hide a loss. The first route shows which change a gRPC client has.
	routes := func(route string) object {
		return routing(fmt.Sprintf(`
	http:
	- {match: [{headers: {revision: {exact: "%d"}}}], directResponse: {status: 500}}
	- {retries: {attempts: 0}, %s}
	tcp: [{%[2]s}]`, s.revision+1, route))
	}
	s.apply(t, subsets("v1"), routes(to("v1")))
	proxyless := s.proxyless(t)

	stateOfTheWorld := s.startSidecar(t, s.namespace, "--protocol=sotw")
	var loads []*harness.Load
	for _, call := range []echo.Call{
		s.get("/"), s.call(echo.Request{Protocol: echo.GRPC}), s.call(echo.Request{Protocol: echo.TCP}),
		stateOfTheWorld.Call(echo.Request{Address: harness.HostPort(s.clusterIP, httpPort)}), proxyless,
	} {
		harness.AwaitBackend(t, "v1", call)
		loads = append(loads, harness.StartLoad(t, call))
	}
	step := func(reached string, rules ...object) {
		s.apply(t, rules...)
		harness.Eventually(t, "gRPC to have the change", func() error {
			if _, err := withMetadata(proxyless, "revision", fmt.Sprint(s.revision)).Once(t.Context()); err == nil {
				return errors.New("it has older routes")
			}
			return nil
		})
		for _, load := range loads {
			load.AwaitBackend(t, reached)
		}
	}

	for _, shift := range [][2]string{{"v1", "v2"}, {"v2", "v3"}} {
		old, next := shift[0], shift[1]
		step(old, subsets(old, next), routes(to(old)))
		step(next, subsets(old, next), routes(fmt.Sprintf(
			"route: [{destination: {host: echo, subset: %s}, weight: 1}, {destination: {host: echo, subset: %s}, weight: 1}]", old, next)))
		step(next, subsets(old, next), routes(to(next)))
		step(next, subsets(next), routes(to(next)))
	}

	// Envoy also loses nothing when all of that is one change. gRPC can, in a race of its own.
	last := len(loads) - 1
	t.Logf("%+v", loads[last].StopWithoutLoss(t))
	loads = loads[:last]
	for _, version := range []string{"v1", "v2"} {
		step(version, subsets(version), routes(to(version)))
	}
	for _, load := range loads {
		t.Logf("%+v", load.StopWithoutLoss(t))
	}
}
