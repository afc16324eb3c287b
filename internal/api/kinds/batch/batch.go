// Package batch declares the kinds of batch/v1.
package batch

import "github.com/yawl-dev/yawl/internal/api/kind"

// Kinds are all the kinds of the group.
var Kinds = []kind.Any{CronJob.Any(), Job.Any()}
