package store

import (
	"sync"

	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/util/feature"
)

// dropUnusedFeatures turns off parts of the storage library that cost each resource goroutines and memory, and that
// no client can see. The switches are those of the whole process.
var dropUnusedFeatures = sync.OnceValue(func() error {
	return feature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{
		// Keeps the size of every object, for the sake of API Priority and Fairness.
		string(features.SizeBasedListCostEstimate): false,
		// Decodes each event in a goroutine of its own.
		string(features.ConcurrentWatchObjectDecode): false,
	})
})
