package main

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

const getOrSet = `
local winner = redis.call('GET', KEYS[1])
if winner then return winner end
redis.call('SET', KEYS[1], ARGV[1])
return ARGV[1]`

// poolSize lets every press in flight have a connection, so that Redis can share
// one sync, and one round to its replicas, among all of them.
const poolSize = 1024

// dialRedis returns a client, and the digest by which to call the script.
func dialRedis(address string) (*redis.Client, string, error) {
	client := redis.NewClient(&redis.Options{Addr: address, PoolSize: poolSize, ReadTimeout: patience})
	script, err := client.ScriptLoad(context.Background(), getOrSet).Result()
	return client, script, err
}

func plainRedis(address string) (decider, error) {
	client, script, err := dialRedis(address)
	return func(ctx context.Context, task, user string) (string, error) {
		return client.EvalSha(ctx, script, []string{task}, user).Text()
	}, err
}

// durableRedis waits for a replica in the script's own round trip. A loser waits
// too, or it could be told of a winner whom a failover then forgets.
func durableRedis(address string) (decider, error) {
	client, script, err := dialRedis(address)
	return func(ctx context.Context, task, user string) (string, error) {
		pipe := client.Pipeline()
		winner, replicas := pipe.EvalSha(ctx, script, []string{task}, user), pipe.Do(ctx, "WAIT", 1, patience.Milliseconds())
		if _, err := pipe.Exec(ctx); err != nil {
			return "", err
		}
		if n, err := replicas.Int(); err != nil || n < 1 {
			return "", errors.Join(errors.New("no replica has the decision"), err)
		}
		return winner.Text()
	}, err
}
