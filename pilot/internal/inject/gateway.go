package inject

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
)

const (
	gatewayTemplate  = "gateway"
	routerFlag       = "--router"
	installContainer = "fairway-install"

	// gatewayMinDrain is for every node to hear that the pod is going.
	gatewayMinDrain = 5 * time.Second
	// exitTime is kept back from the grace period for Envoy to stop.
	exitTime = 2 * time.Second
)

// lowPorts lets Envoy bind 80 and 443 without a capability. The restricted standard allows it.
var lowPorts = corev1.Sysctl{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}

// tuning are the annotations that adjust a proxy without choosing what it runs or mounts.
var tuning = []string{
	capture.ProxyConfigAnnotation, sidecarPrefix + "logLevel", sidecarPrefix + "agentLogLevel",
	sidecarPrefix + "proxyCPU", sidecarPrefix + "proxyCPULimit", sidecarPrefix + "proxyMemory", sidecarPrefix + "proxyMemoryLimit",
}

// GatewayPod returns the spec of a pod that is a gateway and nothing else. Of its annotations only
// those for tuning count: whoever may write a Gateway must not thereby run any image they like.
func (s Settings) GatewayPod(annotations map[string]string) (spec corev1.PodSpec, warnings []string, err error) {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: capture.ProxyContainer}}}}
	template.Annotations = map[string]string{capture.TemplatesAnnotation: gatewayTemplate}
	for name, value := range annotations {
		if slices.Contains(tuning, name) {
			template.Annotations[name] = value
		} else if adjustsSidecar(name) && name != capture.InjectKey {
			warnings = append(warnings, "annotation "+name+" has no effect on a Gateway")
		}
	}
	slices.Sort(warnings)
	object, err := json.Marshal(template)
	if err != nil {
		return spec, nil, err
	}
	result, err := s.Pod(object)
	if err != nil {
		return spec, nil, err
	}
	if object, err = result.Patch.Apply(object); err != nil {
		return spec, nil, err
	}
	if err := json.Unmarshal(object, &template); err != nil {
		return spec, nil, err
	}
	// Such a pod is not marked as injected, so no CNI plugin looks at it.
	proxy := &template.Spec.Containers[0]
	proxy.Env = slices.DeleteFunc(proxy.Env, func(v corev1.EnvVar) bool { return v == disableEnvoy })
	return template.Spec, append(warnings, result.Warnings...), nil
}

// addGateway completes the pod's own proxy container. What that already says is kept.
func (in *injection) addGateway() {
	own := in.override
	if own == nil || own.init {
		in.errs = append(in.errs, errors.New("the template gateway needs a container named istio-proxy, with the image auto, in spec.containers"))
		return
	}
	proxy := in.agentContainer(nil)
	in.runInEnvoyImage(&proxy)
	proxy.Args = append(proxy.Args, in.gatewayArgs()...)
	// istio-cni would take the pod for a sidecar's, and refuse its interception mode. This makes it pass the pod over.
	proxy.Env = append(proxy.Env, disableEnvoy)
	if len(own.Ports) > 0 {
		proxy.Ports = own.Ports
	}
	// Field by field, so that those which this program does not know survive.
	in.Patch.add(own.path+"/image", proxy.Image)
	in.Patch.add(own.path+"/imagePullPolicy", in.pullPolicy(own.Container))
	in.Patch.add(own.path+"/command", proxy.Command)
	in.Patch.add(own.path+"/args", proxy.Args)
	in.Patch.add(own.path+"/env", proxy.Env)
	in.Patch.add(own.path+"/ports", proxy.Ports)
	in.Patch.add(own.path+"/resources", proxy.Resources)
	in.Patch.add(own.path+"/volumeMounts", proxy.VolumeMounts)
	in.Patch.add(own.path+"/startupProbe", cmp.Or(own.StartupProbe, proxy.StartupProbe))
	in.Patch.add(own.path+"/readinessProbe", cmp.Or(own.ReadinessProbe, proxy.ReadinessProbe))
	in.Patch.add(own.path+"/terminationMessagePolicy", proxy.TerminationMessagePolicy)
	security := in.gatewaySecurity(own.SecurityContext, proxy.SecurityContext)
	in.Patch.add(own.path+"/securityContext", security)

	install := in.agentInstaller(installContainer, "install")
	install.SecurityContext = security
	extend(&in.Patch, "/spec/initContainers", len(in.spec.InitContainers), []corev1.Container{install})
	in.allowLowPorts()
}

// pullPolicy sees through the API server's default, which is Always for an image without a tag.
func (in *injection) pullPolicy(own corev1.Container) corev1.PullPolicy {
	if own.Image == autoImage && own.ImagePullPolicy == corev1.PullAlways {
		return in.PullPolicy
	}
	return cmp.Or(own.ImagePullPolicy, in.PullPolicy)
}

func (in *injection) gatewayArgs() []string {
	grace := *cmp.Or(in.spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	least, most := gatewayMinDrain, max(0, time.Duration(grace)*time.Second-exitTime)
	if in.drain != nil { // it is set to outlast a load balancer's health checks, so all of it is used
		if *in.drain > most {
			in.outlastDrain()
		}
		least, most = *in.drain, *in.drain
	}
	args := []string{routerFlag, "--minDrain=" + least.String(), "--maxDrain=" + most.String()}
	if !in.ownConcurrency {
		// More threads than the limit has cores would only be throttled. Without one, 0 is a thread for each core.
		args = append(args, fmt.Sprint("--concurrency=", in.Resources.Limits.Cpu().Value()))
	}
	if limit := in.Resources.Limits.Memory().Value(); limit > 0 {
		args = append(args, fmt.Sprint("--maxHeap=", limit/4*3)) // the rest is for the agent and the kernel's buffers
	}
	return args
}

// gatewaySecurity fills in what neither the container nor the pod has chosen.
func (in *injection) gatewaySecurity(own, ours *corev1.SecurityContext) *corev1.SecurityContext {
	pod := cmp.Or(in.spec.SecurityContext, &corev1.PodSecurityContext{})
	c := cmp.Or(own, &corev1.SecurityContext{}).DeepCopy()
	c.RunAsUser = cmp.Or(c.RunAsUser, pod.RunAsUser, ours.RunAsUser)
	c.RunAsGroup = cmp.Or(c.RunAsGroup, pod.RunAsGroup, ours.RunAsGroup)
	c.RunAsNonRoot = cmp.Or(c.RunAsNonRoot, pod.RunAsNonRoot, new(*c.RunAsUser != 0))
	c.SeccompProfile = cmp.Or(c.SeccompProfile, pod.SeccompProfile, ours.SeccompProfile)
	c.ReadOnlyRootFilesystem = cmp.Or(c.ReadOnlyRootFilesystem, ours.ReadOnlyRootFilesystem)
	c.Capabilities = cmp.Or(c.Capabilities, ours.Capabilities)
	c.AllowPrivilegeEscalation = cmp.Or(c.AllowPrivilegeEscalation, c.Privileged, ours.AllowPrivilegeEscalation)
	return c
}

func (in *injection) allowLowPorts() {
	switch pod := in.spec.SecurityContext; {
	case in.spec.HostNetwork: // the setting would be the node's
	case pod == nil:
		in.Patch.add("/spec/securityContext", corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{lowPorts}})
	case !slices.ContainsFunc(pod.Sysctls, func(s corev1.Sysctl) bool { return s.Name == lowPorts.Name }):
		extend(&in.Patch, "/spec/securityContext/sysctls", len(pod.Sysctls), []corev1.Sysctl{lowPorts})
	}
}

// outlastDrain keeps the kubelet from killing a gateway that is still draining, unless the pod has chosen its grace period.
func (in *injection) outlastDrain() {
	seconds := int64(math.Ceil((*in.drain + exitTime).Seconds()))
	if in.spec.TerminationGracePeriodSeconds == nil {
		in.Patch.add("/spec/terminationGracePeriodSeconds", seconds)
	} else {
		in.warn("terminationDrainDuration %v is cut short by the pod's grace period: set terminationGracePeriodSeconds to %d", *in.drain, seconds)
	}
}
