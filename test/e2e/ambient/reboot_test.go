package ambient_test

import (
	"errors"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestReboot(t *testing.T) {
	m := newMesh(t)
	m.deploy(m.ambient, "web", m.callFirst())
	before := m.await(m.ambient, "web")
	if m.standIn != nil {
		m.standIn.Stop()
	}
	m.Reboot(t)
	m.startStandIn()
	harness.Eventually(t, "a new sandbox", func() error {
		if m.await(m.ambient, "web").Status.ContainerStatuses[0].ContainerID == before.Status.ContainerStatuses[0].ContainerID {
			return errors.New("the status is from before")
		}
		return nil
	})
	m.wantFirstCallCaptured("web")
	if late := m.agentMetric(lateCaptures); late != 0 {
		t.Errorf("%v pods started uncaptured", late)
	}
}
