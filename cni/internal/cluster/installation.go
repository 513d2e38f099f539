package cluster

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/cni/internal/netconf"
)

const (
	daemonSet     = "fairway-node"
	pluginAccount = "fairway-cni"
	startupTaint  = "cni.istio.io/not-ready"
	// tokenLife is how long pods outside the mesh can go on starting on a node that has lost its agent.
	tokenLife = 7 * 24 * time.Hour
)

// An Installation is Fairway's own objects in a cluster.
type Installation struct {
	Config    *rest.Config
	Client    coreclient.CoreV1Interface
	Namespace string
}

// IssueCredentials returns new ones for the plugin. The agent's own token would not do: it dies with
// the agent's pod, which is just when the plugin needs one, and it may write.
func (i *Installation) IssueCredentials(ctx context.Context) (credentials netconf.Credentials, expires time.Time, err error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLife.Seconds()))}}
	issued, err := i.Client.ServiceAccounts(i.Namespace).CreateToken(ctx, pluginAccount, request, metav1.CreateOptions{})
	if err != nil {
		return credentials, expires, fmt.Errorf("requesting a token for service account %s: %w", pluginAccount, err)
	}
	ca := i.Config.CAData
	if len(ca) == 0 && i.Config.CAFile != "" {
		if ca, err = os.ReadFile(i.Config.CAFile); err != nil {
			return credentials, expires, err
		}
	}
	credentials = netconf.Credentials{Server: i.Config.Host, ServerName: i.Config.ServerName, CA: string(ca), Token: issued.Status.Token}
	return credentials, issued.Status.ExpirationTimestamp.Time, nil
}

// Removed reports whether Fairway is being uninstalled. An error means that there is no telling.
//
// An uninstall may take the RBAC away before the DaemonSet, so a refusal counts as removal. But a pod
// that is deleted by force has its token refused too, so the plugin's token must be refused as well.
func (i *Installation) Removed(ctx context.Context, pluginToken string) (bool, error) {
	configs := []*rest.Config{i.Config}
	if pluginToken != "" {
		plugin := rest.AnonymousClientConfig(i.Config)
		plugin.BearerToken = pluginToken
		configs = append(configs, plugin)
	}
	for _, config := range configs {
		client, err := appsclient.NewForConfig(config)
		if err != nil {
			return false, err
		}
		switch found, err := client.DaemonSets(i.Namespace).Get(ctx, daemonSet, metav1.GetOptions{}); {
		case err == nil:
			return found.DeletionTimestamp != nil, nil
		case apierrors.IsNotFound(err):
			return true, nil
		case !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err):
			return false, err
		}
	}
	return true, nil
}

// LiftStartupTaint lets pods be scheduled to a node that was registered with the taint.
func (i *Installation) LiftStartupTaint(ctx context.Context, name string) error {
	node, err := i.Client.Nodes().Get(ctx, name, metav1.GetOptions{})
	for err == nil {
		at := slices.IndexFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == startupTaint })
		if at < 0 {
			return nil
		}
		// The test fails if another controller has changed the list meanwhile.
		patch := fmt.Appendf(nil, `[{"op":"test","path":"/spec/taints/%[1]d/key","value":%q},{"op":"remove","path":"/spec/taints/%[1]d"}]`, at, startupTaint)
		node, err = i.Client.Nodes().Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{})
	}
	return err
}
