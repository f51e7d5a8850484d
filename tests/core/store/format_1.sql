-- A database as the first format's code wrote it, with a fake Slack and a scripted model.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('1');
CREATE TABLE events (
	thread_id TEXT NOT NULL, 
	seq INTEGER NOT NULL, 
	type TEXT NOT NULL, 
	data JSON NOT NULL, 
	PRIMARY KEY (thread_id, seq), 
	FOREIGN KEY(thread_id) REFERENCES threads (id)
);
INSERT INTO "events" VALUES('24d4205a1c27',1,'message','{"seq": 1, "at": "2026-12-25T17:17:35.146393Z", "type": "message", "ref": "1800000000.000001", "author": {"id": "UALICE", "name": "alice"}, "text": "tidy up", "earlier": [], "files": []}');
INSERT INTO "events" VALUES('24d4205a1c27',2,'task_started','{"seq": 2, "at": "2026-12-25T17:17:35.174645Z", "type": "task_started", "question": "1800000000.000001"}');
INSERT INTO "events" VALUES('24d4205a1c27',3,'reply','{"seq": 3, "at": "2026-12-25T17:17:35.338491Z", "type": "reply", "saw": 2, "text": "", "calls": [{"id": "call_2", "name": "run", "arguments": "{\"command\": \"echo ''\\u017c\\u00f3\\u0142w \\ud83d\\udc22''; printf ''a\\\\0b''\", \"thought\": \"Look first.\"}"}], "cut_off": false, "usage": {"input_tokens": 100, "output_tokens": 10, "cached_tokens": 60}, "items": [{"id": "rs_0", "summary": [], "type": "reasoning", "encrypted_content": "x"}, {"arguments": "{\"command\": \"echo ''\\u017c\\u00f3\\u0142w \\ud83d\\udc22''; printf ''a\\\\0b''\", \"thought\": \"Look first.\"}", "call_id": "call_2", "name": "run", "type": "function_call", "id": "fc_1"}]}');
INSERT INTO "events" VALUES('24d4205a1c27',4,'cleared','{"seq": 4, "at": "2026-12-25T17:17:35.729235Z", "type": "cleared", "tool": "run", "subject": "echo ''\u017c\u00f3\u0142w \ud83d\udc22''; printf ''a\\0b''", "risk": "read", "reason": "echo only looks", "approval": null}');
INSERT INTO "events" VALUES('24d4205a1c27',5,'action_started','{"seq": 5, "at": "2026-12-25T17:17:35.743267Z", "type": "action_started", "call": "call_2", "tool": "run", "thought": "Look first.", "input": "echo ''\u017c\u00f3\u0142w \ud83d\udc22''; printf ''a\\0b''", "continues": null}');
INSERT INTO "events" VALUES('24d4205a1c27',6,'action_ended','{"seq": 6, "at": "2026-12-25T17:17:35.794580Z", "type": "action_ended", "action": 5, "ok": true, "output": "\u017c\u00f3\u0142w \ud83d\udc22\na\\x00b", "status": "exit 0", "hidden_lines": 0, "file": null, "screen": null}');
INSERT INTO "events" VALUES('24d4205a1c27',7,'reply','{"seq": 7, "at": "2026-12-25T17:17:35.833102Z", "type": "reply", "saw": 6, "text": "", "calls": [{"id": "call_5", "name": "keys", "arguments": "{\"keys\": \"echo typed\\\\n\", \"wait\": 10}"}], "cut_off": false, "usage": {"input_tokens": 100, "output_tokens": 10, "cached_tokens": 60}, "items": [{"id": "rs_3", "summary": [], "type": "reasoning", "encrypted_content": "x"}, {"arguments": "{\"keys\": \"echo typed\\\\n\", \"wait\": 10}", "call_id": "call_5", "name": "keys", "type": "function_call", "id": "fc_4"}]}');
INSERT INTO "events" VALUES('24d4205a1c27',8,'action_started','{"seq": 8, "at": "2026-12-25T17:17:35.847553Z", "type": "action_started", "call": "call_5", "tool": "keys", "thought": "", "input": "echo typed\\n", "continues": null}');
INSERT INTO "events" VALUES('24d4205a1c27',9,'cleared','{"seq": 9, "at": "2026-12-25T17:17:35.962960Z", "type": "cleared", "tool": "keys", "subject": "echo typed", "risk": "read", "reason": "echo only looks", "approval": null}');
INSERT INTO "events" VALUES('24d4205a1c27',10,'action_ended','{"seq": 10, "at": "2026-12-25T17:17:36.126052Z", "type": "action_ended", "action": 8, "ok": true, "output": "~[0]$ echo typed\ntyped\n~[0]$ \u25ae\nCursor info: row=2, col=6, char=\" \"", "status": "at the prompt", "hidden_lines": 0, "file": null, "screen": {"ansi": "~[0]$ echo typed\ntyped\n~[0]$ \n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n", "cursor": [2, 6], "is_full_screen": false}}');
INSERT INTO "events" VALUES('24d4205a1c27',11,'reply','{"seq": 11, "at": "2026-12-25T17:17:36.151302Z", "type": "reply", "saw": 10, "text": "", "calls": [{"id": "call_8", "name": "run", "arguments": "{\"command\": \"rm -rf old\"}"}], "cut_off": false, "usage": {"input_tokens": 100, "output_tokens": 10, "cached_tokens": 60}, "items": [{"id": "rs_6", "summary": [], "type": "reasoning", "encrypted_content": "x"}, {"arguments": "{\"command\": \"rm -rf old\"}", "call_id": "call_8", "name": "run", "type": "function_call", "id": "fc_7"}]}');
INSERT INTO "events" VALUES('24d4205a1c27',12,'approval_requested','{"seq": 12, "at": "2026-12-25T17:17:36.171726Z", "type": "approval_requested", "tool": "run", "thought": "", "subject": "rm -rf old", "risk": "risky", "reason": "rm deletes a folder and all that is in it", "sandbox": "local", "typed_into": null, "approvers": null, "needed": 1, "expires_at": "2026-12-25T17:32:36.171662Z", "part": 0, "concerns": ["rm -rf old"], "fingerprint": "58eeb1a096b41a14b754de8ffe0c75e2b150449c81816f3d6fd0f530c7201647"}');
INSERT INTO "events" VALUES('24d4205a1c27',13,'voted','{"seq": 13, "at": "2026-12-25T17:17:36.244442Z", "type": "voted", "approval": 12, "by": {"id": "UALICE", "name": "alice"}, "emoji": "white_check_mark", "approves": true, "taken_back": false, "sent_at": 1800000000000006}');
INSERT INTO "events" VALUES('24d4205a1c27',14,'approval_decided','{"seq": 14, "at": "2026-12-25T17:17:36.265328Z", "type": "approval_decided", "approval": 12, "outcome": "approved", "by": [{"id": "UALICE", "name": "alice"}]}');
INSERT INTO "events" VALUES('24d4205a1c27',15,'cleared','{"seq": 15, "at": "2026-12-25T17:17:36.282795Z", "type": "cleared", "tool": "run", "subject": "rm -rf old", "risk": "risky", "reason": "rm deletes a folder and all that is in it", "approval": 12}');
INSERT INTO "events" VALUES('24d4205a1c27',16,'action_started','{"seq": 16, "at": "2026-12-25T17:17:36.298964Z", "type": "action_started", "call": "call_8", "tool": "run", "thought": "", "input": "rm -rf old", "continues": null}');
INSERT INTO "events" VALUES('24d4205a1c27',17,'action_ended','{"seq": 17, "at": "2026-12-25T17:17:36.325444Z", "type": "action_ended", "action": 16, "ok": true, "output": "", "status": "exit 0", "hidden_lines": 0, "file": null, "screen": null}');
INSERT INTO "events" VALUES('24d4205a1c27',18,'reply','{"seq": 18, "at": "2026-12-25T17:17:36.340575Z", "type": "reply", "saw": 17, "text": "", "calls": [{"id": "call_11", "name": "done", "arguments": "{\"answer\": \"All **done**.\"}"}], "cut_off": false, "usage": {"input_tokens": 100, "output_tokens": 10, "cached_tokens": 60}, "items": [{"id": "rs_9", "summary": [], "type": "reasoning", "encrypted_content": "x"}, {"arguments": "{\"answer\": \"All **done**.\"}", "call_id": "call_11", "name": "done", "type": "function_call", "id": "fc_10"}]}');
INSERT INTO "events" VALUES('24d4205a1c27',19,'answered','{"seq": 19, "at": "2026-12-25T17:17:36.351187Z", "question": "1800000000.000001", "through": 17, "text": "All **done**.", "type": "answered"}');
INSERT INTO "events" VALUES('1c38b39d751e',1,'message','{"seq": 1, "at": "2026-12-25T17:17:36.407814Z", "type": "message", "ref": "1800000000.000010", "author": {"id": "UALICE", "name": "alice"}, "text": "wait", "earlier": [], "files": []}');
INSERT INTO "events" VALUES('1c38b39d751e',2,'task_started','{"seq": 2, "at": "2026-12-25T17:17:36.426802Z", "type": "task_started", "question": "1800000000.000010"}');
INSERT INTO "events" VALUES('1c38b39d751e',3,'reply','{"seq": 3, "at": "2026-12-25T17:17:36.453812Z", "type": "reply", "saw": 2, "text": "", "calls": [{"id": "call_14", "name": "run", "arguments": "{\"command\": \"sleep 600.454038093\"}"}], "cut_off": false, "usage": {"input_tokens": 100, "output_tokens": 10, "cached_tokens": 60}, "items": [{"id": "rs_12", "summary": [], "type": "reasoning", "encrypted_content": "x"}, {"arguments": "{\"command\": \"sleep 600.454038093\"}", "call_id": "call_14", "name": "run", "type": "function_call", "id": "fc_13"}]}');
INSERT INTO "events" VALUES('1c38b39d751e',4,'cleared','{"seq": 4, "at": "2026-12-25T17:17:36.467444Z", "type": "cleared", "tool": "run", "subject": "sleep 600.454038093", "risk": "read", "reason": "sleep only looks", "approval": null}');
INSERT INTO "events" VALUES('1c38b39d751e',5,'action_started','{"seq": 5, "at": "2026-12-25T17:17:36.471776Z", "type": "action_started", "call": "call_14", "tool": "run", "thought": "", "input": "sleep 600.454038093", "continues": null}');
INSERT INTO "events" VALUES('1c38b39d751e',6,'stop_requested','{"seq": 6, "at": "2026-12-25T17:17:36.520243Z", "type": "stop_requested", "by": {"id": "UALICE", "name": "alice"}, "others": []}');
INSERT INTO "events" VALUES('1c38b39d751e',7,'action_ended','{"seq": 7, "at": "2026-12-25T17:17:36.560641Z", "type": "action_ended", "action": 5, "ok": false, "output": "", "status": "stopped", "hidden_lines": 0, "file": null, "screen": null}');
INSERT INTO "events" VALUES('1c38b39d751e',8,'stopped','{"seq": 8, "at": "2026-12-25T17:17:36.560713Z", "question": "1800000000.000010", "through": 6, "text": "Stopped. Ended 2 processes:\n\u2022 bash\n\u2022 sleep 600.454038093", "type": "stopped", "ended": ["bash", "sleep 600.454038093"], "survivors": [], "unchecked": null}');
INSERT INTO "events" VALUES('434e509c49ac',1,'message','{"seq": 1, "at": "2026-12-25T17:17:36.602741Z", "type": "message", "ref": "1800000000.000016", "author": {"id": "UALICE", "name": "alice"}, "text": "and the new one", "earlier": [], "files": []}');
INSERT INTO "events" VALUES('434e509c49ac',2,'task_started','{"seq": 2, "at": "2026-12-25T17:17:36.631427Z", "type": "task_started", "question": "1800000000.000016"}');
INSERT INTO "events" VALUES('434e509c49ac',3,'reply','{"seq": 3, "at": "2026-12-25T17:17:36.659997Z", "type": "reply", "saw": 2, "text": "", "calls": [{"id": "call_17", "name": "run", "arguments": "{\"command\": \"rm -rf new\"}"}], "cut_off": false, "usage": {"input_tokens": 100, "output_tokens": 10, "cached_tokens": 60}, "items": [{"id": "rs_15", "summary": [], "type": "reasoning", "encrypted_content": "x"}, {"arguments": "{\"command\": \"rm -rf new\"}", "call_id": "call_17", "name": "run", "type": "function_call", "id": "fc_16"}]}');
INSERT INTO "events" VALUES('434e509c49ac',4,'approval_requested','{"seq": 4, "at": "2026-12-25T17:17:36.689803Z", "type": "approval_requested", "tool": "run", "thought": "", "subject": "rm -rf new", "risk": "risky", "reason": "rm deletes a folder and all that is in it", "sandbox": "local", "typed_into": null, "approvers": null, "needed": 1, "expires_at": "2026-12-25T17:32:36.689748Z", "part": 0, "concerns": ["rm -rf new"], "fingerprint": "835927cdd2d9d0328398077df4c329c35e561c7b0b8ee216d744861b77aa0320"}');
CREATE TABLE inbox (
	channel TEXT NOT NULL, 
	ref TEXT NOT NULL, 
	thread_id TEXT NOT NULL, 
	seq INTEGER NOT NULL, 
	sent_at BIGINT NOT NULL, 
	stops TEXT, 
	PRIMARY KEY (channel, ref), 
	FOREIGN KEY(thread_id) REFERENCES threads (id)
);
INSERT INTO "inbox" VALUES('slack:C1','1800000000.000001','24d4205a1c27',1,1800000000000001,NULL);
INSERT INTO "inbox" VALUES('slack:C1','1800000000.000005/UALICE/white_check_mark/1800000000000006/False','24d4205a1c27',13,0,NULL);
INSERT INTO "inbox" VALUES('slack:C1','1800000000.000010','1c38b39d751e',1,1800000000000010,NULL);
INSERT INTO "inbox" VALUES('slack:C1','1800000000.000013','1c38b39d751e',6,1800000000000013,'thread');
INSERT INTO "inbox" VALUES('slack:C1','1800000000.000016','434e509c49ac',1,1800000000000016,NULL);
CREATE TABLE keyboards (
	channel TEXT NOT NULL, 
	thread_id TEXT NOT NULL, 
	PRIMARY KEY (channel), 
	FOREIGN KEY(thread_id) REFERENCES threads (id)
);
CREATE TABLE posts (
	thread_id TEXT NOT NULL, 
	seq INTEGER NOT NULL, 
	part INTEGER NOT NULL, 
	ref TEXT, 
	PRIMARY KEY (thread_id, seq, part), 
	FOREIGN KEY(thread_id) REFERENCES threads (id)
);
INSERT INTO "posts" VALUES('24d4205a1c27',5,0,'1800000000.000003');
INSERT INTO "posts" VALUES('24d4205a1c27',8,0,'1800000000.000004');
INSERT INTO "posts" VALUES('24d4205a1c27',12,0,'1800000000.000005');
INSERT INTO "posts" VALUES('24d4205a1c27',16,0,'1800000000.000008');
INSERT INTO "posts" VALUES('24d4205a1c27',19,0,'1800000000.000009');
INSERT INTO "posts" VALUES('1c38b39d751e',5,0,'1800000000.000012');
INSERT INTO "posts" VALUES('1c38b39d751e',8,0,'1800000000.000015');
INSERT INTO "posts" VALUES('434e509c49ac',4,0,'1800000000.000018');
CREATE TABLE threads (
	id TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	ref TEXT NOT NULL, 
	last_seq INTEGER NOT NULL, 
	driven_seq INTEGER NOT NULL, 
	delivered_seq INTEGER NOT NULL, 
	PRIMARY KEY (id), 
	CONSTRAINT threads_by_ref UNIQUE (channel, ref)
);
INSERT INTO "threads" VALUES('24d4205a1c27','slack:C1','1800000000.000001',19,19,19);
INSERT INTO "threads" VALUES('1c38b39d751e','slack:C1','1800000000.000010',8,8,8);
INSERT INTO "threads" VALUES('434e509c49ac','slack:C1','1800000000.000016',4,0,4);
CREATE INDEX inbox_by_time ON inbox (channel, sent_at);
CREATE INDEX posts_by_ref ON posts (ref);
COMMIT;
