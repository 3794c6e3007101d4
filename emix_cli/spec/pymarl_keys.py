"""The table from the keys of PyMARL, PyMARL2 and EPyMARL to ours. A key that is nowhere here can't be honoured."""

from typing import Any

RENAMED = {
    "t_max": "steps",
    "gamma": "discount",
    "temp": "beta",
    "lr": "learning_rate",
    "critic_lr": "critic_rate",
    "optimizer": "optimiser",
    "grad_norm_clip": "grad_clip",
    "batch_size": "batch_episodes",
    "batch_size_run": "envs",
    "buffer_size": "buffer_episodes",
    "epsilon_finish": "epsilon_end",
    "epsilon_anneal_time": "epsilon_steps",
    "test_interval": "test_every",
    "test_nepisode": "test_episodes",
    "rnn_hidden_dim": "hidden_size",
    "hidden_dim": "hidden_size",
    "use_rnn": "recurrent",
    "obs_last_action": "previous_action",
    "obs_agent_id": "agent_id",
    "obs_individual_obs": "agent_specific_state",
    "mixing_embed_dim": "mixer_embedding",
    "hypernet_embed": "hypernet_width",
    "num_kernel": "mixer_heads",
    "entropy_coef": "entropy_bonus",
    "entropy": "entropy_bonus",
    "eps_clip": "clip",
    "mini_epochs": "epochs",
    "gae_lambda": "td_lambda",
    "use_value_norm": "normalise_values",
    "use_tensorboard": "tensorboard",
}

# For each value that we can honour, the settings that it stands for.
BY_VALUE: dict[str, dict[Any, dict[str, Any]]] = {
    "use_cuda": {True: {}, False: {"device": "cpu"}},
    "runner": {"episode": {}, "parallel": {}},
    "mac": {"basic_mac": {}, "n_mac": {}, "non_shared_mac": {"share_parameters": False}},
    "agent": {"rnn": {}, "n_rnn": {}, "rnn_ns": {"share_parameters": False}},
    "action_selector": {"epsilon_greedy": {}, "multinomial": {}, "soft_policies": {}},
    "agent_output_type": {"q": {}, "pi_logits": {}},
}

# emix always behaves as it would with this value.
ONLY = {
    **dict.fromkeys(["double_q", "test_greedy", "common_reward", "add_value_last_step", "abs"], True),
    **dict.fromkeys(["is_minus_one", "weighted_head", "is_adv_attention", "is_stop_gradient"], True),
    **dict.fromkeys(["q_lambda", "use_per", "use_layer_norm", "use_orthogonal", "evaluate"], False),
    **{"optim_alpha": 0.99, "optim_eps": 1e-5, "weight_decay": 0, "evaluation_epsilon": 0},
    **{"hypernet_layers": 2, "adv_hypernet_layers": 2, "checkpoint_path": "", "run": "default"},
    **{"critic_q_fn": "coma", "critic_baseline_fn": "coma", "critic_train_mode": "seq", "critic_train_reps": 1},
    **{f"env_args.{key}": False for key in ("continuing_episode", "heuristic_ai", "heuristic_rest")},
    "env_args.pretrained_wrapper": None,
}

# They concern logging and storage, or a feature that `ONLY` keeps off. What is learned doesn't depend on them.
NO_EFFECT = {
    *("log_interval", "runner_log_interval", "learner_log_interval", "local_results_path", "label", "repeat_id"),
    *("save_model", "save_model_interval", "load_step", "save_replay", "render", "buffer_cpu_only", "hypergroup"),
    *("use_wandb", "wandb_team", "wandb_project", "wandb_mode", "wandb_save_model", "unique_token"),
    *("per_alpha", "per_beta", "return_priority", "gain", "save_probs"),
    *("env_args.replay_dir", "env_args.replay_prefix", "env_args.debug"),
}

# These depend on the method or on other keys. `pymarl.py` works them out.
DERIVED = {
    *("name", "learner", "mixer", "critic_type", "target_update_interval", "target_update_interval_or_tau"),
    *("q_nstep", "standardise_returns", "adv_hypernet_embed", "reward_scalarisation"),
    *("env_args.map_name", "env_args.key", "env_args.time_limit", "env_args.seed"),
}
# Values of `env`, which names a module for us and a kind of task for them.
KINDS_OF_TASK = "sc2", "sc2v2", "gymma"

# By the learner, and its mixer or critic.
METHODS = {
    **{(learner, mixer): mixer or "iql" for learner in ("q_learner", "nq_learner") for mixer in ("qmix", "vdn", None)},
    ("dmaq_qatten_learner", "dmaq"): "qplex",
    **{("coma_learner", critic): "coma" for critic in (None, "coma_critic")},
    **{("ppo_learner", critic): "ippo" for critic in (None, "ac_critic")},
    ("ppo_learner", "cv_critic"): "mappo",
}

# What their code does with no key to say so.
IMPLIED_BY_QPLEX = {"optimiser": "adam"}
IMPLIED_BY_EPYMARL = {"optimiser": "adam"}
IMPLIED_BY_EPYMARL_PPO = dict.fromkeys(["clip_values", "standardise_advantages", "death_masks"], False)
MARKS_OF_EPYMARL = {"target_update_interval_or_tau", "standardise_returns"}
# A file with one of these is a whole config. It starts from the paper preset, which has PyMARL's defaults.
MARKS_OF_A_CONFIG = {"name", "learner", "runner", "mac", "action_selector"}

ALL_KEYS = {*RENAMED, *BY_VALUE, *ONLY, *NO_EFFECT, *DERIVED}
