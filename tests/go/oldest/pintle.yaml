name: oldest
files: {/etc/oldest/greeting: greeting.txt}
env: {OLDEST_ENDING: "!"}
