package discovery

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/leader"
)

// SecurityOptions configure the CA, the election and the leader's controllers.
type SecurityOptions struct {
	TLSNames           []string
	WorkloadCertTTL    time.Duration
	MaxWorkloadCertTTL time.Duration
	RootOverlap        time.Duration
	RootCertConfigMap  string
	Lease              leader.Timings
}

func (o *SecurityOptions) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.TLSNames, "tlsNames", nil, "further DNS names and IP addresses for the control plane's certificate")
	flags.DurationVar(&o.WorkloadCertTTL, "workloadCertTTL", 24*time.Hour, "lifetime of a workload's certificate, unless it asks for another")
	flags.DurationVar(&o.MaxWorkloadCertTTL, "maxWorkloadCertTTL", 90*24*time.Hour, "longest lifetime that a workload may ask for")
	flags.DurationVar(&o.RootOverlap, "rootOverlap", 24*time.Hour, "how long a new root is trusted before it signs, and the old one after")
	flags.StringVar(&o.RootCertConfigMap, "rootCertConfigMap", controller.DefaultConfigMap, "name of the ConfigMap with the mesh's roots in each namespace")

	flags.DurationVar(&o.Lease.LeaseDuration, "leaseDuration", 15*time.Second, "how long the other replicas wait for a silent leader")
	flags.DurationVar(&o.Lease.RenewDeadline, "leaseRenewDeadline", 10*time.Second, "how long a leader tries to renew its Lease before it stops leading")
	flags.DurationVar(&o.Lease.RetryPeriod, "leaseRetryPeriod", 2*time.Second, "pause between renewals of the Lease, and between bids for it")
}

func (o *SecurityOptions) check() error {
	switch {
	case o.WorkloadCertTTL < time.Second || o.WorkloadCertTTL > o.MaxWorkloadCertTTL:
		return fmt.Errorf("--workloadCertTTL %v must be from 1s to --maxWorkloadCertTTL %v", o.WorkloadCertTTL, o.MaxWorkloadCertTTL)
	case o.RootOverlap < 0:
		return fmt.Errorf("--rootOverlap %v must not be negative", o.RootOverlap)
	case len(validation.IsDNS1123Subdomain(o.RootCertConfigMap)) > 0:
		return fmt.Errorf("--rootCertConfigMap %q is not a ConfigMap's name", o.RootCertConfigMap)
	}
	for _, name := range o.TLSNames {
		if net.ParseIP(name) == nil && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(strings.ToLower(name), "*."))) > 0 {
			return fmt.Errorf("--tlsNames: %q is neither a DNS name nor an IP address; leave out scheme and port", name)
		}
	}
	if err := o.Lease.Validate(); err != nil {
		return fmt.Errorf("--leaseDuration, --leaseRenewDeadline and --leaseRetryPeriod: %w", err)
	}
	return nil
}
