package store

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// etcdLogger sends etcd's errors to log. Its warnings are left out: they are
// about slow requests, which quote stored keys, and about peers, of which there are none.
func etcdLogger(log *slog.Logger) *zap.Logger {
	return zap.New(etcdLog{zapcore.ErrorLevel, log})
}

// tooEarly is logged when a new etcd looks for its own first commit before that is out. It looks again later.
const tooEarly = "failed to update storage version"

type etcdLog struct {
	zapcore.LevelEnabler
	log *slog.Logger
}

func (l etcdLog) With([]zapcore.Field) zapcore.Core { return l }
func (l etcdLog) Sync() error                       { return nil }

func (l etcdLog) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if l.Enabled(entry.Level) && entry.Message != tooEarly {
		return checked.AddCore(entry, l)
	}
	return checked
}

func (l etcdLog) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	values := zapcore.NewMapObjectEncoder()
	for _, f := range fields {
		f.AddTo(values)
	}
	var attrs []slog.Attr
	for _, key := range slices.Sorted(maps.Keys(values.Fields)) {
		attrs = append(attrs, slog.Any(key, values.Fields[key]))
	}
	l.log.LogAttrs(context.Background(), slog.LevelError, entry.Message, attrs...)
	return nil
}
