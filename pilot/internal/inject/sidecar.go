package inject

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/agent"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/probe"
)

const (
	preflightContainer = "istio-validation"
	agentCommand       = "agent"
	agentCopy          = "/var/lib/fairway/fairway" // where Envoy's container finds the agent
	bootstrapVariable  = "GRPC_XDS_BOOTSTRAP"
	sidecarDrain       = 5 * time.Second
)

var disableEnvoy = corev1.EnvVar{Name: capture.DisableEnvoyEnv, Value: "true"}

// sidecarContainers returns the init containers to add. The last keeps running as a native sidecar.
func (in *injection) sidecarContainers(probes probe.Table) []corev1.Container {
	proxy := in.agentContainer(probes)
	proxy.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	if in.proxyless {
		proxy.Args = append(proxy.Args, "--proxyless", "--shareDir")
		proxy.Env = append(proxy.Env, disableEnvoy)
		return []corev1.Container{proxy}
	}

	preflight := in.agentInstaller(preflightContainer, "preflight", "--ip=$(INSTANCE_IPS)")
	preflight.Env = []corev1.EnvVar{fromField("INSTANCE_IPS", "status.podIPs")}

	in.runInEnvoyImage(&proxy)
	// A native sidecar gets SIGTERM once the application has ended, so there is no one left to wait for.
	proxy.Args = append(proxy.Args, "--minDrain=0s", "--maxDrain="+cmp.Or(in.drain, new(sidecarDrain)).String(), "--dnsCapture="+strconv.FormatBool(in.DNSCapture))
	proxy.Env = append(proxy.Env, corev1.EnvVar{Name: capture.DNSCaptureEnv, Value: strconv.FormatBool(in.DNSCapture)})
	if in.Lazy {
		proxy.Args = append(proxy.Args, "--lazy")
	}
	// The hook runs as soon as the pod is deleted, while the application still serves.
	proxy.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{
		Exec: &corev1.ExecAction{Command: []string{agentCopy, agentCommand, "drain"}},
	}}
	return []corev1.Container{preflight, proxy}
}

// agentInstaller returns an init container whose command leaves a copy of the agent for Envoy's container.
func (in *injection) agentInstaller(name string, command ...string) corev1.Container {
	c := in.unprivileged(name)
	c.Args = slices.Concat([]string{agentCommand}, command, []string{"--copyTo=" + agentCopy})
	c.VolumeMounts = []corev1.VolumeMount{{Name: agentVolume, MountPath: path.Dir(agentCopy)}}
	return c
}

func (in *injection) runInEnvoyImage(proxy *corev1.Container) {
	proxy.Image, proxy.Command = in.EnvoyImage, []string{agentCopy}
	proxy.Ports = []corev1.ContainerPort{{Name: "http-envoy-prom", ContainerPort: capture.MetricsPort, Protocol: corev1.ProtocolTCP}}
	proxy.VolumeMounts = append(proxy.VolumeMounts, corev1.VolumeMount{Name: agentVolume, MountPath: path.Dir(agentCopy), ReadOnly: true})
}

func (in *injection) agentContainer(probes probe.Table) corev1.Container {
	c := in.unprivileged(capture.ProxyContainer)
	c.Args = append([]string{
		agentCommand,
		"--name=$(POD_NAME)",
		"--namespace=$(POD_NAMESPACE)",
		"--serviceAccount=$(SERVICE_ACCOUNT)",
		"--nodeName=$(NODE_NAME)",
		"--ip=$(INSTANCE_IPS)",
		"--labelsFile=" + agent.LabelsFile,
		"--domain=" + in.Domain,
		"--discoveryAddr=" + in.DiscoveryAddr,
		fmt.Sprintf("--statusAddr=:%d,:%d,:%d", capture.AgentPort, capture.HealthPort, capture.MetricsPort),
	}, in.args...)
	if in.Cluster != "" {
		c.Args = append(c.Args, "--clusterID="+in.Cluster)
	}
	c.Env = append([]corev1.EnvVar{
		fromField("POD_NAME", "metadata.name"),
		fromField("POD_NAMESPACE", "metadata.namespace"),
		fromField("SERVICE_ACCOUNT", "spec.serviceAccountName"),
		fromField("NODE_NAME", "spec.nodeName"),
		fromField("INSTANCE_IPS", "status.podIPs"),
	}, in.env...)
	if len(probes) > 0 {
		table, _ := json.Marshal(probes) // API types always encode
		// The kubelet would expand "$(NAME)" and "$$" in a probe's path or headers.
		c.Env = append(c.Env, corev1.EnvVar{Name: probe.Variable, Value: strings.ReplaceAll(string(table), "$", `\u0024`)})
	}
	c.VolumeMounts = append(agentMounts(), in.mounts...)

	ready := corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: agent.ReadyPath, Port: intstr.FromInt32(capture.HealthPort)}}
	c.StartupProbe = &corev1.Probe{ProbeHandler: ready, PeriodSeconds: 1, TimeoutSeconds: 3, FailureThreshold: 600}
	c.ReadinessProbe = &corev1.Probe{ProbeHandler: ready, PeriodSeconds: 15, TimeoutSeconds: 3, FailureThreshold: 4}
	return c
}

// unprivileged returns a container of Fairway's image that meets the restricted Pod Security Standard.
func (in *injection) unprivileged(name string) corev1.Container {
	return corev1.Container{
		Name:                     name,
		Image:                    in.AgentImage,
		ImagePullPolicy:          in.PullPolicy,
		Resources:                in.Resources,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			RunAsUser:                new(int64(capture.ProxyUID)),
			RunAsGroup:               new(int64(capture.ProxyGID)),
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// shareBootstrap shows a proxyless pod's containers the agent's folder.
func (in *injection) shareBootstrap() {
	for _, c := range in.applications() {
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == agent.Dir }) {
			extend(&in.Patch, c.path+"/volumeMounts", len(c.VolumeMounts), []corev1.VolumeMount{{Name: folderVolume, MountPath: agent.Dir, ReadOnly: true}})
		}
		if !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == bootstrapVariable }) {
			extend(&in.Patch, c.path+"/env", len(c.Env), []corev1.EnvVar{{Name: bootstrapVariable, Value: path.Join(agent.Dir, agent.GRPCBootstrap)}})
		}
	}
}

func fromField(name, field string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}}}
}
