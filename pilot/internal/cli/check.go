package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/pilot/internal/config/revisioned"
	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/text"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/migration"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry/kube"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find conflicts, invalid objects and differences from istiod",
		Long: "Check reads files or a cluster, which need not have Fairway installed, and changes nothing.\n" +
			"In a cluster it finds each istiod, and lists what Fairway would do otherwise as that is set up.\n" +
			"It exits with 1 if something would not be served as written or that setup differs in security,\n" +
			"and with 3 if it could not look at all of it.",
		Example: "  fairway check\n  fairway check -f deploy/ --context staging\n  helm template shop | fairway check -f - --failOnWarnings",
		Args:    arguments(0),
	}
	var flags inspectorFlags
	flags.register(cmd)
	flags.offline.register(cmd)
	failOnWarnings := cmd.Flags().Bool("failOnWarnings", false, "also exit with 1 for a warning, such as of a route that can only fail")
	var setup []difference.Difference // those of how istiod is set up, which only the cluster shows
	var survey *difference.Survey
	return question[inspect.Findings]{
		source: func(cmd *cobra.Command) (inspect.Inspector, error) {
			switch {
			case len(flags.servers) > 0:
				return flags.inspector(cmd)
			case !flags.readsCluster():
				return flags.load(cmd)
			}
			surveyed, err := flags.survey(cmd)
			setup, survey = surveyed.differences, &surveyed.Survey
			return surveyed.local, err
		},
		ask: func(cmd *cobra.Command, inspector inspect.Inspector, _ []string) (inspect.Findings, error) {
			f, err := inspector.Check(cmd.Context())
			f.Survey, f.Differences = survey, slices.Concat(setup, f.Differences)
			difference.SecurityFirst(f.Differences)
			return f, err
		},
		text: text.Findings,
		verdict: func(f inspect.Findings) error {
			switch {
			case f.Errors > 0:
				return errors.New("some objects would not be served as written")
			case slices.ContainsFunc(setup, func(d difference.Difference) bool { return d.Security }):
				return errors.New("as this cluster is set up, Fairway would differ from istiod in security")
			case survey != nil && difference.Incomplete(survey.Gaps):
				return errIncomplete
			case f.Warnings+len(setup) > 0 && *failOnWarnings:
				return errors.New("there are warnings or differences in setup, and --failOnWarnings is set")
			}
			return nil
		},
	}.attach(cmd)
}

var errIncomplete = exitError{exitUnanswered, errors.New("the answer is incomplete, since part of the cluster could not be looked at")}

// A surveyedCluster is a cluster's mesh, and what was found of its istiods.
type surveyedCluster struct {
	difference.Survey
	local       inspect.Local
	differences []difference.Difference
}

// survey is load for a cluster of which some parts may be hidden. It takes the mesh config and the domain from
// there, unless flags give them.
func (f *inspectorFlags) survey(cmd *cobra.Command) (s surveyedCluster, err error) {
	ctx, target := cmd.Context(), migration.Target{Namespace: f.namespace, Revision: f.revision, MeshFile: f.offline.meshConfig}
	if f.offline.meshConfig != "" {
		if target.MeshConfig, err = manifest.ReadFile(f.offline.meshConfig); err == nil {
			_, err = meshconfig.Parse(f.offline.meshConfig, target.MeshConfig, meshconfig.Default(f.namespace, f.offline.domain))
		}
		if err != nil {
			return s, fmt.Errorf("reading mesh config: %w", err)
		}
	}
	cluster, err := f.readCluster(ctx)
	if err != nil {
		return s, err
	}
	if cmd.Flags().Changed("domain") {
		target.Domain = f.offline.domain
	}
	config, domain, err := cluster.MeshSettings(target, f.offline.limits)
	if err != nil {
		return s, err
	}
	f.offline.domain = domain
	loader, err := f.offline.loader(cmd)
	if err != nil {
		return s, err
	}
	stored, err := f.listCluster(ctx, kube.Options{Omit: cluster.Unreadable})
	if err != nil {
		return s, err
	}
	stored = append(stored, cluster.Records(offlineCluster, mesh.Kinds(domain))...)
	// The mesh has the objects of all revisions, and the cluster's differences say which are left out where.
	written, revisions := revisioned.Split(loader.Records())
	cluster.Overlay(written, revisions)
	s.local, err = f.buildFrom(ctx, config, revision.Identity{}, applied(stored, written))
	s.Istiods, s.Gaps, s.differences = cluster.Istiods(), append([]difference.Gap{}, cluster.Gaps...), cluster.Differences(target)
	return s, err
}

func (f *inspectorFlags) readCluster(ctx context.Context) (*migration.Cluster, error) {
	config, err := f.requireCluster()
	if err != nil {
		return nil, err
	}
	cluster, err := migration.Read(ctx, config, f.namespace)
	if err != nil {
		return nil, fmt.Errorf("reading the cluster: %w", err)
	}
	return cluster, nil
}
