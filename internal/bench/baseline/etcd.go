package main

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const (
	// attemptTime frees a press whose proposal died with a leader, which etcd
	// itself would hold for longer than WeCom waits.
	attemptTime = time.Second
	retryPause  = 10 * time.Millisecond
)

func etcd(endpoints []string) (decider, error) {
	// gRPC's own pause before it dials a restarted member would count as outage.
	redial := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{BaseDelay: retryPause, Multiplier: 2, MaxDelay: 10 * retryPause}, MinConnectTimeout: attemptTime,
	})
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{redial}})
	return func(ctx context.Context, task, user string) (string, error) {
		for {
			winner, err := createIfAbsent(ctx, client, task, user)
			if err == nil || ctx.Err() != nil {
				return winner, err
			}
			time.Sleep(retryPause)
		}
	}, err
}

// createIfAbsent is safe to repeat: a winner's second try reads its own name.
func createIfAbsent(ctx context.Context, client *clientv3.Client, task, user string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	absent := clientv3.Compare(clientv3.CreateRevision(task), "=", 0)
	done, err := client.Txn(ctx).If(absent).Then(clientv3.OpPut(task, user)).Else(clientv3.OpGet(task)).Commit()
	if err != nil {
		return "", err
	}
	if done.Succeeded {
		return user, nil
	}
	return string(done.Responses[0].GetResponseRange().Kvs[0].Value), nil
}
