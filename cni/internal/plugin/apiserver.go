package plugin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/netconf"
)

// modeFromAPIServer asks once. The kubelet will try again.
func (c *call) modeFromAPIServer(ctx context.Context) (member.Mode, error) {
	server, err := connect(c.Credentials)
	if err != nil {
		return "", err
	}
	defer server.client.CloseIdleConnections()
	namespacePath := "/api/v1/namespaces/" + url.PathEscape(c.sandbox.Namespace)
	pod, err := get[member.Pod](ctx, server, namespacePath+"/pods/"+url.PathEscape(c.sandbox.Name))
	if err != nil {
		return "", err
	}
	if !pod.Is(c.sandbox.UID) {
		return "", fmt.Errorf("the pod of that name has UID %s, not %s", pod.UID, c.sandbox.UID)
	}
	return c.Mode(&pod, func() (map[string]string, error) {
		namespace, err := get[struct{ Metadata member.Metadata }](ctx, server, namespacePath)
		return namespace.Metadata.Labels, err
	})
}

type apiServer struct {
	netconf.Credentials
	client http.Client
}

func connect(credentialsFile string) (*apiServer, error) {
	credentials, err := netconf.ReadCredentials(credentialsFile)
	if err != nil {
		return nil, err
	}
	server := apiServer{Credentials: credentials}
	config := &tls.Config{ServerName: server.ServerName}
	if server.CA != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(server.CA))
	}
	server.client.Transport = &http.Transport{TLSClientConfig: config}
	return &server, nil
}

func get[T any](ctx context.Context, server *apiServer, path string) (object T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.Server+path, nil)
	if err != nil {
		return object, err
	}
	request.Header.Set("Authorization", "Bearer "+server.Token)
	request.Header.Set("User-Agent", netconf.PluginType)
	response, err := server.client.Do(request)
	if err != nil {
		return object, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&object)
	case http.StatusUnauthorized, http.StatusForbidden:
		err = fmt.Errorf("GET %s: %s (if Fairway is gone for good, remove the %s entry from this node's CNI configuration)",
			path, response.Status, netconf.PluginType)
	default:
		err = fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return object, err
}
