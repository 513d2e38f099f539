package ambient_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// keptAlive is a request over a connection that stays open. It is a POST, which the client never repeats by itself.
func keptAlive(t *testing.T, request echo.Request) echo.Call {
	client := &http.Client{Transport: &http.Transport{DialContext: request.Dial}}
	t.Cleanup(client.CloseIdleConnections)
	return func(ctx context.Context) (echo.Reply, error) {
		post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+request.Address, strings.NewReader("order"))
		if err != nil {
			return echo.Reply{}, err
		}
		post.Host = request.Host
		response, err := client.Do(post)
		if err != nil {
			return echo.Reply{}, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && response.StatusCode != http.StatusOK {
			err = fmt.Errorf("status %d: %s", response.StatusCode, body)
		}
		return echo.Reply{}, err
	}
}

func TestRealZtunnelAndAMigrationWithoutLoss(t *testing.T) {
	sidecar, ambient, moving := newSite(t, "sidecar", withSidecars), newSite(t, "ambient", inAmbient), newSite(t, "moving", withSidecars)
	outside := []caller{sidecar.caller(t), ambient.caller(t), sidecar.gateway(t, moving)}
	loads := map[string]*harness.Load{}
	start := func(name string, request echo.Request, server *site) {
		harness.AwaitBackend(t, server.namespace, request.Do)
		loads[name] = harness.StartLoad(t, request.Do)
	}
	stop := func(prefix string) {
		for _, name := range slices.Sorted(maps.Keys(loads)) {
			if strings.HasPrefix(name, prefix) {
				tally := loads[name].StopWithoutLoss(t)
				t.Logf("%s: %d requests, %d failed", name, tally.Sent, tally.Failed)
				delete(loads, name)
			}
		}
	}
	// The namespace's own pod calls out too, for as long as it is not being replaced.
	startOwn := func(prefix string) {
		for _, to := range []*site{sidecar, ambient, moving} {
			start(prefix+" to "+to.kind, moving.caller(t).request(to), to)
		}
	}
	step := func(what string) { t.Logf("%s %s", time.Now().Format("15:04:05.000"), what) }

	startOwn("old pod")
	for _, from := range outside {
		start(from.kind, from.request(moving), moving)
		loads[from.kind+", kept alive"] = harness.StartLoad(t, keptAlive(t, from.request(moving)))
	}

	step("from sidecars to ambient")
	old := moving.pod(t)
	moving.label(t, inAmbient)
	moving.Kubectl(t, "rollout", "restart", "-n", moving.namespace, "deployment/app")
	moving.AwaitRollout(t, moving.namespace, "deployment/app")
	stop("old pod")
	moving.AwaitNoPods(t, moving.namespace, "pod-template-hash="+old.Labels["pod-template-hash"])
	if pod := moving.pod(t); len(pod.Spec.InitContainers)+len(pod.Spec.Containers) > 1 || pod.Annotations[capture.RedirectionAnnotation] != capture.RedirectionEnabled {
		t.Fatalf("the new pod is not ambient: %+v", pod.ObjectMeta)
	}
	startOwn("new pod")

	// Without a sidecar, only a waypoint tells the application who calls.
	awaitWaypoint := func(want bool) {
		for _, from := range outside {
			harness.Eventually(t, fmt.Sprint("the way from ", from.kind), func() error {
				reply, err := echo.Call(from.request(moving).Do).Once(t.Context())
				if got := shownCaller(reply) == from.principal; err == nil && got != want {
					return fmt.Errorf("through a waypoint: %v", got)
				}
				return err
			})
		}
	}
	step("gaining a waypoint")
	awaitWaypoint(false)
	toPod := echo.Request{Address: moving.pod(t).Status.PodIP + ":8080", Dial: outside[1].request(moving).Dial}
	start("ambient, to the pod's IP", toPod, moving)
	moving.addWaypoint(t, "all", "fairway-waypoint")
	moving.label(t, inAmbient+viaWaypoint)
	moving.awaitBinding(t, "WaypointAccepted")
	awaitWaypoint(true)
	loads["ambient, kept alive through the waypoint"] = harness.StartLoad(t, keptAlive(t, outside[1].request(moving)))
	harness.Eventually(t, "the way to the pod's IP", func() error {
		reply, err := echo.Call(toPod.Do).Once(t.Context())
		if err == nil && shownCaller(reply) != outside[1].principal {
			return errors.New("it passes no waypoint")
		}
		return err
	})
	loads["ambient, kept alive through the waypoint to the pod's IP"] = harness.StartLoad(t, keptAlive(t, toPod))
	loads["ambient, kept alive through the waypoint"].AwaitMore(t, 200)

	step("losing it")
	moving.label(t, inAmbient)
	moving.awaitBinding(t, "Draining")
	awaitWaypoint(false)
	moving.awaitBinding(t, "")
	step("deleting it")
	moving.Delete(t, moving.namespace, fmt.Sprintf(waypoint, "all", "fairway-waypoint"))
	moving.AwaitNoPods(t, moving.namespace, "gateway.networking.k8s.io/gateway-name=waypoint")
	stop("")
}
