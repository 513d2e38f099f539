package inject

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/probe"
)

// rewriteProbes points the kubelet's calls at the agent, under Istio's paths, and returns the originals.
func (in *injection) rewriteProbes() probe.Table {
	if in.keepProbes || in.proxyless {
		return nil
	}
	table := probe.Table{}
	for _, c := range in.applications() {
		for _, call := range kubeletCalls(c) {
			original, action := forwardable(call.probe, c.Ports)
			if action == "" {
				continue
			}
			table[call.path] = original
			in.Patch.remove(call.field + "/" + action)
			in.Patch.add(call.field+"/httpGet", corev1.HTTPGetAction{Path: call.path, Port: intstr.FromInt32(capture.AgentPort)})
		}
	}
	return table
}

// A call is a probe or a lifecycle hook.
type call struct {
	field string // where the pod has it
	path  string // where the agent serves it
	probe corev1.Probe
}

func kubeletCalls(c container) []call {
	var calls []call
	addProbe := func(field, name string, probe *corev1.Probe) {
		if probe != nil {
			// The kubelet's default has not been filled in yet in a file.
			timed := corev1.Probe{ProbeHandler: probe.ProbeHandler, TimeoutSeconds: max(probe.TimeoutSeconds, 1)}
			calls = append(calls, call{c.path + "/" + field, "/app-health/" + c.Name + "/" + name, timed})
		}
	}
	addHook := func(field, name string, hook *corev1.LifecycleHandler) {
		if hook != nil {
			untimed := corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: hook.HTTPGet}}
			calls = append(calls, call{c.path + "/lifecycle/" + field, "/app-lifecycle/" + c.Name + "/" + name, untimed})
		}
	}
	addProbe("readinessProbe", "readyz", c.ReadinessProbe)
	addProbe("livenessProbe", "livez", c.LivenessProbe)
	addProbe("startupProbe", "startupz", c.StartupProbe)
	if c.Lifecycle != nil {
		addHook("postStart", "poststartz", c.Lifecycle.PostStart)
		addHook("preStop", "prestopz", c.Lifecycle.PreStop)
	}
	return calls
}

// forwardable returns a probe with its port as a number, and the name of its action. The name is
// empty for a probe to leave alone: one that does not call the pod, or that has no such port.
func forwardable(original corev1.Probe, ports []corev1.ContainerPort) (corev1.Probe, string) {
	p := original.DeepCopy()
	switch {
	case p.HTTPGet != nil && p.HTTPGet.Host == "" && resolve(&p.HTTPGet.Port, ports):
		return *p, "httpGet"
	case p.TCPSocket != nil && p.TCPSocket.Host == "" && resolve(&p.TCPSocket.Port, ports):
		return *p, "tcpSocket"
	case p.GRPC != nil:
		return *p, "grpc"
	}
	return original, ""
}

func resolve(port *intstr.IntOrString, declared []corev1.ContainerPort) bool {
	for _, candidate := range declared {
		if port.Type == intstr.String && candidate.Name == port.StrVal {
			*port = intstr.FromInt32(candidate.ContainerPort)
		}
	}
	return port.Type == intstr.Int
}
