package inject

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"
	mesh "istio.io/api/mesh/v1alpha1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
)

const proxyConfigAnnotation = "proxy.istio.io/config"

func (in *injection) readProxyConfig(text string) error {
	documents, err := manifest.Parse("line", []byte(text))
	if err != nil {
		return err
	}
	var config mesh.ProxyConfig
	for _, document := range documents {
		for _, problem := range kinds.DecodeMessage(document.JSON, &config, "config") {
			if problem.Severity == registry.Invalid {
				return errors.New(problem.String())
			}
			in.warn("annotation %s: %s", proxyConfigAnnotation, problem)
		}
	}
	if threads := config.GetConcurrency(); threads != nil {
		if threads.GetValue() < 0 {
			return errWant("a concurrency of 0 or more")
		}
		in.args, in.ownConcurrency = append(in.args, fmt.Sprint("--concurrency=", threads.GetValue())), true
	}
	if drain := config.GetTerminationDrainDuration(); drain != nil {
		if in.drain = new(drain.AsDuration()); *in.drain < 0 {
			return errWant("a terminationDrainDuration of 0s or more")
		}
	}
	if topology := config.GetGatewayTopology(); topology != nil {
		in.args = append(in.args, fmt.Sprint("--numTrustedProxies=", topology.GetNumTrustedProxies()))
	}
	for _, field := range unimplemented(&config) {
		in.warn("annotation %s: %s is not implemented and has no effect", proxyConfigAnnotation, field)
	}
	if err := in.setConnections(config.GetProxyMetadata()); err != nil {
		return err
	}
	if value, set := config.GetProxyMetadata()[capture.DNSCaptureEnv]; set {
		return in.setDNSCapture(value)
	}
	return nil
}

func (in *injection) setConnections(metadata map[string]string) error {
	if text := metadata[capture.IdleTimeoutEnv]; text != "" {
		if err := new(proxy.Connections).SetIdleTimeout(text); err != nil {
			return fmt.Errorf("%s: %w", capture.IdleTimeoutEnv, err)
		}
		in.args = append(in.args, "--idleTimeout="+text)
	}
	if text := metadata[capture.HTTP10Env]; text != "" {
		if _, err := strconv.ParseBool(text); err != nil {
			return errWant("an " + capture.HTTP10Env + " of 1 or 0")
		}
		in.args = append(in.args, "--http10="+text)
	}
	return nil
}

// unimplemented lists what is set in vain. Some settings ask for what is always so: the application
// waits for the sidecar, and automatic addresses come with DNS capture.
func unimplemented(config *mesh.ProxyConfig) []string {
	var fields []string
	config.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if !slices.Contains([]string{"concurrency", "terminationDrainDuration", "proxyMetadata", "holdApplicationUntilProxyStarts", "gatewayTopology"}, field.JSONName()) {
			fields = append(fields, field.JSONName())
		}
		return true
	})
	config.GetGatewayTopology().ProtoReflect().Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if field.JSONName() != "numTrustedProxies" {
			fields = append(fields, "gatewayTopology."+field.JSONName())
		}
		return true
	})
	for key := range config.GetProxyMetadata() {
		if !slices.Contains([]string{capture.DNSCaptureEnv, capture.IdleTimeoutEnv, capture.HTTP10Env, "ISTIO_META_DNS_AUTO_ALLOCATE"}, key) {
			fields = append(fields, "proxyMetadata."+key)
		}
	}
	slices.Sort(fields)
	return fields
}
