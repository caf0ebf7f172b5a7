using System.Collections.Generic;
using UnityEngine;

namespace Duplex.Samples
{
    /// <summary>
    /// A crowd of guards around this object, the merchant: the game of samples/own_game.py, played by its export.
    /// Select a guard during play to change who it is.
    /// </summary>
    [RequireComponent(typeof(CastRunner))]
    public sealed class Escort : MonoBehaviour
    {
        public int guardCount = 12;
        public int seed;
        public float secondsPerDecision = 0.5f;

        readonly List<Guard> guards = new List<Guard>();
        readonly float[] observation = new float[2];
        CastRunner runner;
        float untilDecision;

        void Start()
        {
            runner = GetComponent<CastRunner>();
            for (var number = 0; number < guardCount; number++)
            {
                var body = GameObject.CreatePrimitive(PrimitiveType.Capsule);
                body.name = $"Guard {number}";
                body.transform.position = transform.position;
                body.transform.localScale = new Vector3(0.3f, 0.3f, 0.3f);
                var personality = body.AddComponent<Personality>();
                personality.manifest = runner.manifest;
                personality.Controls.JoinCrowd(number, seed);
                guards.Add(new Guard { Body = body.transform, Npc = runner.Add(personality) });
            }
        }

        void FixedUpdate()
        {
            if (untilDecision <= 0)
            {
                untilDecision += secondsPerDecision;
                Decide();
            }
            untilDecision -= Time.fixedDeltaTime;
            foreach (var guard in guards)
            {
                var step = guard.Npc.Action(); // metres to walk before the next decision
                guard.Body.position += new Vector3(step[0], 0, step[1]) * (Time.fixedDeltaTime / secondsPerDecision);
            }
        }

        void Decide()
        {
            foreach (var guard in guards)
            {
                var place = guard.Body.position - transform.position;
                observation[0] = place.x;
                observation[1] = place.z;
                guard.Npc.Observe(observation);
            }
            runner.Decide();
        }

        struct Guard
        {
            public Transform Body;
            public Npc Npc;
        }
    }
}
