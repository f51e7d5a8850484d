"""The internal names that tests of the whole bot patch. They are all here, so that a rename is one edit."""

SANDBOX_POOL = "bots.app.wiring.SandboxPool"
# This is called after a command has run, and before its result is logged.
COMMAND_OUTPUT_CLEANER = "core.tools.run.plain_text"

# The `tune` fixture takes these keys.
CONSTANTS = {
    "discord_guild_wait_seconds": "bots.discord.api._GUILD_WAIT_SECONDS",
    "doctor_reply_seconds": "bots.cli.doctor_model._REPLY_SECONDS",
    "edit_timeout_seconds": "core.chat.outbound.outbox._EDIT_SECONDS",
    "gathering_alerts": "core.agent.follow_ups._GATHERING",
    "hold_lease_seconds": "core.credentials.holds._LEASE_SECONDS",
    "hold_renew_seconds": "core.credentials.holds._RENEW_SECONDS",
    "hurry_seconds": "core.agent.jobs._PATIENCE_SECONDS",
    "job_check_seconds": "core.agent.jobs._MIN_PAUSE_SECONDS",
    "job_wait_seconds": "core.tools.run._WAIT_SECONDS",
    "live_output_seconds": "core.chat.outbound.live.EVERY_SECONDS",
    "long_task_seconds": "core.thread.attention._LONG_TASK_SECONDS",
    "long_step_seconds": "core.chat.outbound.beginnings._LONG_STEP_SECONDS",
    "max_alerts": "core.standing.triggers._MAX_ALERTS",
    "max_request_bytes": "sandboxes.network.credentials.spool.MAX_BYTES",
    "max_upload_bytes": "core.agent.uploads.MAX_BYTES",
    "mcp_idle_seconds": "core.tools.mcp.pool._IDLE_SECONDS",
    "mcp_patience_seconds": "core.tools.mcp.server._PATIENCE_SECONDS",
    "model_first_retry_seconds": "core.models.retries._FIRST_PAUSE_SECONDS",
    "model_grace_seconds": "core.agent.thinking._GRACE_SECONDS",
    "model_notice_seconds": "core.agent.patience._SILENT_SECONDS",
    "model_server_ports": "core.models.local.running._PORTS",
    "model_sum_up_seconds": "core.agent.thinking._SUM_UP_SECONDS",
    "model_timeout_seconds": "core.models.retries._REPLY_TIMEOUT_SECONDS",
    "patient_wait_seconds": "core.agent.guard._PATIENT_SECONDS",
    "picture_seconds": "core.pictures.conversion._MAX_SECONDS",
    "question_patience": "core.agent.questions._PATIENCE",
    "reason_seconds": "core.agent.moves._REASON_SECONDS",
    "reload_poll_seconds": "bots.app.reloading._POLL_SECONDS",
    "sandbox_notice_seconds": "core.agent.readiness._SILENT_SECONDS",
    "scheduler_sleep_seconds": "core.standing.scheduler._LONGEST_SLEEP_SECONDS",
    "slack_user_cache_seconds": "bots.slack.people._CACHE_SECONDS",
    "stop_timeout_seconds": "core.agent.stopping._TIMEOUT_SECONDS",
    "storm_edit_seconds": "core.desk._STORM_SECONDS",
    "summary_pause_seconds": "core.chat.outbound.summaries._PAUSE_SECONDS",
    "survey_seconds": "core.agent.orienting._SURVEY_SECONDS",
}
