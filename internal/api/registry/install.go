package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/server"
)

// Versions returns all that is served, by group, with the preferred version of each group first.
func (r *Registry) Versions() []schema.GroupVersion {
	return slices.SortedFunc(maps.Keys(r.served), func(a, b schema.GroupVersion) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
	})
}

// Install adds routes and discovery for every resource to s. The server's own
// InstallAPIGroup would build the schema of every kind first; types builds each when it is first written.
func (r *Registry) Install(s *server.GenericAPIServer, config *server.Config, types managedfields.TypeConverter) error {
	groups := map[string][]metav1.GroupVersionForDiscovery{}
	for _, gv := range r.Versions() {
		root, manager := server.APIGroupPrefix, s.AggregatedDiscoveryGroupManager
		if gv == coreVersion {
			root, manager = server.DefaultLegacyAPIPrefix, s.AggregatedLegacyDiscoveryGroupManager
		} else {
			groups[gv.Group] = append(groups[gv.Group], metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version})
		}
		resources, _, err := (&endpoints.APIGroupVersion{
			Root: root, GroupVersion: gv, Storage: r.served[gv], OptionsExternalVersion: &coreVersion,

			Serializer: r.Codecs, ParameterCodec: newQueryCodec(r.Scheme), TypeConverter: types,
			Typer: r.Scheme, Creater: r.Scheme, Defaulter: r.Scheme, Namer: meta.NewAccessor(),
			Convertor: r.Scheme, ConvertabilityChecker: r.Scheme, UnsafeConvertor: runtime.UnsafeObjectConvertor(r.Scheme),

			EquivalentResourceRegistry: s.EquivalentResourceRegistry,
			Authorizer:                 s.Authorizer,
			Admit:                      config.AdmissionControl,
			MinRequestTimeout:          time.Duration(config.MinRequestTimeout) * time.Second,
			MaxRequestBodyBytes:        config.MaxRequestBodyBytes,
		}).InstallREST(s.Handler.GoRestfulContainer)
		if err != nil {
			return fmt.Errorf("installing %s: %w", gv, err)
		}
		manager.AddGroupVersion(gv.Group, apidiscoveryv2.APIVersionDiscovery{
			Version: gv.Version, Resources: resources, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent,
		})
	}

	for name, versions := range groups {
		group := metav1.APIGroup{Name: name, Versions: versions, PreferredVersion: versions[0]}
		s.DiscoveryGroupManager.AddGroup(group)
		s.Handler.GoRestfulContainer.Add(discovery.NewAPIGroupHandler(r.Codecs, group).WebService())
	}
	core := aggregated.WrapAggregatedDiscoveryToHandler(
		discovery.NewLegacyRootAPIHandler(config.DiscoveryAddresses, r.Codecs, server.DefaultLegacyAPIPrefix),
		s.AggregatedLegacyDiscoveryGroupManager, s.AggregatedLegacyDiscoveryGroupManager)
	s.Handler.GoRestfulContainer.Add(core.GenerateWebService(server.DefaultLegacyAPIPrefix, metav1.APIVersions{}))
	return nil
}
