package ambient_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/ambientapi/workloadpb"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
	"github.com/fairway-mesh/fairway/internal/testing/harness/standin"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
)

const (
	strict       = `{apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {name: default}, spec: {mtls: {mode: STRICT}}}`
	lateCaptures = "fairway_node_late_captures_total"
)

// callFirst makes a call to the external backend the first thing that a pod does.
func (m *mesh) callFirst() string {
	return fmt.Sprintf(`initContainers: [{name: first, image: %s, command: [testapp, call, '{"Address":"%s"}']}]`, node.TestImage, m.external.Address)
}

func (m *mesh) wantFirstCallCaptured(name string) {
	m.t.Helper()
	pod := m.await(m.ambient, name)
	var reply echo.Reply
	harness.Must(m.t, json.Unmarshal([]byte(m.Logs(m.t, pod, "first")), &reply))
	if m.standIn != nil {
		harness.Must(m.t, reply.From(standin.Name(name, capture.OutboundPort)))
	} else {
		m.awaitAccessLog(`src.workload="`+name+`"`, "dst.addr="+m.external.Address.String())
	}
}

func TestFirstConnectionIsRedirected(t *testing.T) {
	m := newMesh(t)
	m.deploy(m.ambient, "web", m.callFirst())
	m.wantFirstCallCaptured("web")
	if late := m.agentMetric(lateCaptures, `cause="missed_plugin"`); late != 0 {
		t.Errorf("%v pods missed the plugin", late)
	}
	pod := m.await(m.ambient, "web")

	probe := harness.AwaitBackend(t, "web", echo.Request{Address: pod.Status.PodIP + ":8080"}.Do)
	if !strings.HasPrefix(probe.Remote, capture.ProbeSourceV4) {
		t.Errorf("a probe came from %s", probe.Remote)
	}
	status, err := m.Exec(t.Context(), m.AwaitPod(t, system, agentPods), "fairway-node", "status")
	if !regexp.MustCompile(m.ambient + `/web +ambient +captured +` + pod.Status.PodIP).MatchString(status) {
		t.Errorf("status: %s %v", status, err)
	}
}

// ztunnel serves a pod only if what ZDS says of it matches a workload from xDS.
func TestXDSDescribesThePodThatZDSHandedOver(t *testing.T) {
	m := newMesh(t)
	client := m.connectXDS()
	m.deploy(m.ambient, "web", "")
	m.Apply(t, m.ambient, strict)
	pod := m.await(m.ambient, "web")
	if m.standIn != nil {
		if info := m.standIn.Pods()[string(pod.UID)]; info.GetName() != "web" || info.GetNamespace() != m.ambient || info.GetServiceAccount() != "web" {
			t.Errorf("ZDS said %v", info)
		}
	}

	name, service := "Kubernetes//Pod/"+m.ambient+"/web", m.ambient+"/web."+m.ambient+".svc.cluster.local"
	client.Await(t, "the pod's workload", func(held xdstest.Config) error {
		var address workloadpb.Address
		if err := proto.Unmarshal([]byte(held[ambientapi.AddressType][name].Body()), &address); err != nil {
			return err
		}
		w := address.GetWorkload()
		if w.GetName() != "web" || w.GetNamespace() != m.ambient || w.GetServiceAccount() != "web" || w.GetNode() != node.Name ||
			w.GetTunnelProtocol() != workloadpb.TunnelProtocol_HBONE || w.GetStatus() != workloadpb.WorkloadStatus_HEALTHY ||
			len(w.GetAddresses()) != 1 || string(w.GetAddresses()[0]) != string(netip.MustParseAddr(pod.Status.PodIP).AsSlice()) ||
			w.GetServices()[service] == nil || len(w.GetAuthorizationPolicies()) != 1 {
			return fmt.Errorf("it is %v", w)
		}
		if !held.Has(ambientapi.AddressType, service) || !held.Has(ambientapi.AuthorizationType, w.GetAuthorizationPolicies()[0]) {
			return fmt.Errorf("the service or policy of %v is missing", w)
		}
		return nil
	})

	m.Kubectl(t, "delete", "pod", "-n", m.ambient, "web")
	client.Await(t, "the workload's removal", func(held xdstest.Config) error {
		if held.Has(ambientapi.AddressType, name) {
			return errors.New("it is still there")
		}
		return nil
	})
}

func TestRunningPodJoinsSurvivesTheAgentAndLeaves(t *testing.T) {
	m := newMesh(t)
	m.deploy(m.plain, "web", "")
	pod := m.await(m.plain, "web")
	m.label(m.plain, capture.DataplaneAmbient)
	m.awaitAnnotation(pod, capture.RedirectionEnabled)
	m.awaitCaptured(pod)

	m.Kubectl(t, "delete", "pod", "-n", system, "-l", agentPods)
	m.AwaitPod(t, system, agentPods)
	harness.Eventually(t, "the new agent to have handed the pod over", func() error {
		status, err := m.Exec(t.Context(), m.AwaitPod(t, system, agentPods), "fairway-node", "status")
		if err == nil && !regexp.MustCompile(m.plain+`/web +ambient +captured`).MatchString(status) {
			return errors.New(status)
		}
		return err
	})
	m.awaitCaptured(pod)

	m.label(m.plain, "")
	m.awaitAnnotation(pod, "")
	harness.AwaitBackend(t, "external", m.CallFrom(pod, echo.Request{Address: m.external.Address.String()}))
	if now := m.await(m.plain, "web"); now.Status.ContainerStatuses[0].RestartCount > 0 {
		t.Error("the pod was restarted")
	}
}
