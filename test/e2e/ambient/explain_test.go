package ambient_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
)

func TestExplainFollowsRealZtunnelToAWaypoint(t *testing.T) {
	server, friend, stranger := newSite(t, "waypoint", inAmbient+viaWaypoint), newSite(t, "ambient", inAmbient), newSite(t, "ambient", inAmbient)
	server.addWaypoint(t, "all", "fairway-waypoint")
	server.authorize(t, "friend", toWaypoint+fromOnly(friend.principal("app")))
	server.awaitBinding(t, "WaypointAccepted")
	requireExplained(t, server.Node, []*corev1.Pod{friend.pod(t), stranger.pod(t)}, server.host()+":80", server.pod(t).Status.PodIP+":8080")
}

// requireExplained has each caller request each address, and compares who answers, if anyone, with what explain says.
func requireExplained(t *testing.T, n *node.Node, callers []*corev1.Pod, addresses ...string) {
	arrived := map[bool]int{}
	for _, from := range callers {
		for _, address := range addresses {
			harness.Eventually(t, fmt.Sprint("explain to agree on ", from.Name, " calling ", address), func() error {
				args := []string{"explain", "http://" + address, "--from=pod/" + from.Name + "." + from.Namespace, "-o=json", "--kubeconfig=" + n.Kubeconfig}
				out, failure := harness.Command{Path: harness.Binary(t, "fairway"), Args: args}.Output(t.Context())
				var explained struct {
					Path struct {
						Outcomes []struct {
							Verdict   string
							Endpoints []struct {
								Workload struct{ Name, Namespace string }
							}
						}
					}
				}
				if json.Unmarshal([]byte(out), &explained) != nil || len(explained.Path.Outcomes) != 1 {
					return fmt.Errorf("%w:\n%s", failure, out)
				}
				reply, err := n.CallFrom(from, echo.Request{Address: address}).Once(t.Context())
				o := explained.Path.Outcomes[0]
				agrees := err != nil && o.Verdict == "denied"
				if err == nil && o.Verdict == "allowed" { // a backend is named after its pod or its namespace
					agrees = reply.Name == o.Endpoints[0].Workload.Name || reply.Name == o.Endpoints[0].Workload.Namespace
				}
				if !agrees {
					return errors.Join(fmt.Errorf("%q answered, and explain says %+v", reply.Name, o), err)
				}
				arrived[err == nil]++
				return nil
			})
		}
	}
	if t.Logf("%d requests arrive and %d are denied", arrived[true], arrived[false]); len(arrived) < 2 {
		t.Error("all the requests fare alike")
	}
}
