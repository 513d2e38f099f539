package multicluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fairway-mesh/fairway/internal/kubeclient"
)

// parseKubeconfig returns the connection that a kubeconfig from a Secret describes. Its errors
// quote no credential.
func parseKubeconfig(text []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(text)
	if err != nil {
		return nil, errors.New("it is not a kubeconfig in YAML or JSON") // the decoder's words may quote the text
	}
	// First, because validating a kubeconfig already opens the files that it names.
	if err := checkSelfContained(file); err != nil {
		return nil, err
	}
	if file.Contexts[file.CurrentContext] == nil {
		return nil, errors.New("its current-context names none of its contexts")
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		if strings.Contains(err.Error(), "proxy-url") {
			return nil, errors.New("its proxy-url is not an http, https or socks5 URL") // which may hold a password
		}
		return nil, err
	}
	return kubeclient.Tune(config), nil
}

// checkSelfContained keeps whoever may write a Secret from running programs as Fairway, and from
// having Fairway's own token or keys sent to a server of their choice.
func checkSelfContained(file *clientcmdapi.Config) error {
	for _, name := range slices.Sorted(maps.Keys(file.AuthInfos)) {
		switch user := file.AuthInfos[name]; {
		case user.Exec != nil:
			return fmt.Errorf("user %q has exec, which would run a program", name)
		case user.AuthProvider != nil:
			return fmt.Errorf("user %q has auth-provider, which could run a program or read a local file", name)
		case user.TokenFile != "":
			return fmt.Errorf("user %q has tokenFile, which would read a local file", name)
		case user.ClientCertificate != "":
			return fmt.Errorf("user %q has client-certificate, which would read a local file", name)
		case user.ClientKey != "":
			return fmt.Errorf("user %q has client-key, which would read a local file", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Clusters)) {
		if file.Clusters[name].CertificateAuthority != "" {
			return fmt.Errorf("cluster %q has certificate-authority, which would read a local file", name)
		}
	}
	return nil
}
