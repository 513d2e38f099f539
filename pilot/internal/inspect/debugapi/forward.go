package debugapi

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"

	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

// How the chart marks the control plane's pods, and their --monitoringAddr.
const (
	nameLabel      = "app.kubernetes.io/name"
	componentLabel = "app.kubernetes.io/component"
	component      = "control-plane"
	podSelector    = "app.kubernetes.io/part-of=fairway"
	monitoringPort = "http-monitoring"
)

// InCluster returns the client of the control plane in a namespace, of a revision unless that is empty.
// Its user must be allowed to list the pods there, and to create pods/portforward.
func InCluster(config *rest.Config, namespace, rev string) (*Client, error) {
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := cluster{config, core, namespace, rev}
	return &Client{http: &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DialContext: c.dial}}, replicas: c.replicas}, nil
}

// A NotFoundError says that a namespace has no control plane that the user can see.
type NotFoundError struct {
	Namespace string
	Cause     error
}

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("found no control plane in namespace %s: %v", e.Namespace, e.Cause)
}

type cluster struct {
	config    *rest.Config
	core      coreclient.CoreV1Interface
	namespace string
	revision  string
}

// replicas returns "pod:port" for each running one.
func (c cluster) replicas(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pods, err := c.core.Pods(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: podSelector, FieldSelector: "status.phase=Running"})
	if apierrors.IsForbidden(err) {
		return nil, &NotFoundError{c.namespace, err}
	} else if err != nil {
		return nil, fmt.Errorf("looking for the control plane: %w", err)
	}
	byRevision := map[string][]string{}
	for _, pod := range pods.Items {
		name := revision.Default
		if pod.Labels[componentLabel] == component {
			name = pod.Labels[revision.Label]
		} else if pod.Labels[nameLabel] != revision.ObjectName("") {
			continue
		}
		for _, container := range pod.Spec.Containers {
			for _, port := range container.Ports {
				if port.Name == monitoringPort && pod.DeletionTimestamp == nil {
					byRevision[name] = append(byRevision[name], net.JoinHostPort(pod.Name, strconv.Itoa(int(port.ContainerPort))))
				}
			}
		}
	}
	running := slices.Sorted(maps.Keys(byRevision))
	switch found := byRevision[cmp.Or(c.revision, revision.Default)]; {
	case found != nil:
		return found, nil
	case len(running) == 0:
		return nil, &NotFoundError{c.namespace, fmt.Errorf("no pod with the label %s=%s runs there", nameLabel, revision.ObjectName(c.revision))}
	case len(running) == 1 && c.revision == "":
		return byRevision[running[0]], nil
	}
	return nil, fmt.Errorf("namespace %s runs the revisions %s: name one with --revision", c.namespace, strings.Join(running, ", "))
}

// dial connects to "pod:port" through the API server. Unlike kubectl, it opens no local port.
func (c cluster) dial(_ context.Context, _, address string) (net.Conn, error) {
	pod, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	target := c.core.RESTClient().Post().Resource("pods").Namespace(c.namespace).Name(pod).SubResource("portforward").URL()
	tunnel, _, err := spdy.NewDialer(upgrader, &http.Client{Transport: transport}, http.MethodPost, target).Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	// The kubelet waits for both streams of a pair.
	var stream io.ReadWriter
	for _, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, port)
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if stream, err = tunnel.CreateStream(headers); err != nil {
			tunnel.Close()
			return nil, err
		}
	}
	near, far := net.Pipe()
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // the HTTP client reports a connection that breaks
		far.Close()
		tunnel.Close()
	}
	go relay(far, stream)
	go relay(stream, far)
	return near, nil
}
