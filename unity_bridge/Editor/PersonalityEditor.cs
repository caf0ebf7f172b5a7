using System;
using System.Linq;
using UnityEditor;
using UnityEngine;

namespace Duplex
{
    /// <summary>Draws the controls that the manifest offers.</summary>
    [CustomEditor(typeof(Personality))]
    public sealed class PersonalityEditor : Editor
    {
        const float LeastWeight = 0.01f; // so that a blend always has some

        public override void OnInspectorGUI()
        {
            DrawDefaultInspector();
            try
            {
                Draw(((Personality)target).Controls);
            }
            catch (CastException error)
            {
                EditorGUILayout.HelpBox(error.Message, MessageType.Warning);
            }
        }

        void Draw(Controls controls)
        {
            if (controls.Cast.Baked)
            {
                EditorGUILayout.HelpBox("This model is baked, so it has no controls.", MessageType.Info);
                return;
            }
            // First, so that it is in reach when the settings name something that a new export has dropped.
            if (GUILayout.Button("Reset controls"))
                Change(controls.Clear);
            if (controls.Settings.latent.Count > 0)
                DrawLatent(controls);
            else
                DrawBlend(controls);
            foreach (var pair in controls.WeakBlends())
                EditorGUILayout.HelpBox(
                    $"An even blend of {string.Join(" and ", pair.Characters)} was measured at " +
                    $"{100 * pair.Quality:F0}% quality, under the cast's floor. Blend other characters, or play one.",
                    MessageType.Warning);
            foreach (var dial in controls.Cast.Dials)
                DrawDial(controls, dial);
            Slider("Difficulty", controls.Difficulty, 0, 1, value => controls.Difficulty = value);
            foreach (var context in controls.Cast.Contexts)
                DrawContext(controls, context);
            controls.WritePersonality(new float[controls.Cast.Characters[0].Personality.Count]); // finds what is wrong
        }

        void DrawBlend(Controls controls)
        {
            var names = controls.Cast.Characters.Select(character => character.Name).ToArray();
            var blend = controls.Settings.blend.DefaultIfEmpty(new Setting(names[0], 1)).ToList();
            Action<int, Setting> replace = (i, part) =>
            {
                blend[i] = part;
                controls.Blend(blend.ToArray());
            };
            for (var i = 0; i < blend.Count; i++)
            {
                var row = i;
                var part = blend[row];
                Popup("Character", part.name, names, chosen => replace(row, new Setting(chosen, part.value)));
                if (blend.Count > 1)
                    Slider("Weight", part.value, LeastWeight, 1, value => replace(row, new Setting(part.name, value)));
            }
            var unused = names.Except(blend.Select(part => part.name)).FirstOrDefault();
            if (unused != null && GUILayout.Button("Blend in another character"))
                Change(() => controls.Blend(blend.Append(new Setting(unused, 1)).ToArray()));
            if (blend.Count > 1 && GUILayout.Button("Remove the last character"))
                Change(() => controls.Blend(blend.Take(blend.Count - 1).ToArray()));
            if (controls.Cast.LatentSize > 0 && GUILayout.Button("Move freely on the sphere"))
            {
                var now = new float[controls.Cast.HandicapIndex + 1];
                controls.WritePersonality(now);
                Change(() => controls.SetLatent(now[0], now[1], now[2]));
            }
        }

        void DrawLatent(Controls controls)
        {
            var latent = controls.Settings.latent.ToArray();
            Popup("Character", null, controls.Cast.Characters.Select(each => each.Name).ToArray(), controls.Play);
            Slider("Latent x", latent[0], -1, 1, x => controls.SetLatent(x, latent[1], latent[2]));
            Slider("Latent y", latent[1], -1, 1, y => controls.SetLatent(latent[0], y, latent[2]));
            Slider("Latent z", latent[2], -1, 1, z => controls.SetLatent(latent[0], latent[1], z));
        }

        void DrawDial(Controls controls, Dial dial)
        {
            var works = controls.DialWorks(dial.Name);
            var note = works == null ? " (not measured)"
                : works == false ? " (no effect)"
                : controls.HasGameUnits(dial.Name) ? $" (about {controls.GetDialInGameUnits(dial.Name):G3})"
                : "";
            Slider(dial.Name + note, controls.GetDial(dial.Name), -1, 1, value => controls.SetDial(dial.Name, value));
        }

        void DrawContext(Controls controls, Context context)
        {
            var key = context.Name;
            if (context.Choices == null)
                Slider(key, controls.GetContext(key), context.Low, context.High, to => controls.SetContext(key, to));
            else
                Popup(key, controls.GetContextChoice(key), context.Choices, to => controls.SetContext(key, to));
        }

        void Slider(string label, float value, float low, float high, Action<float> set)
        {
            EditorGUI.BeginChangeCheck();
            var chosen = EditorGUILayout.Slider(label, value, low, high);
            if (EditorGUI.EndChangeCheck())
                Change(() => set(chosen));
        }

        void Popup(string label, string value, string[] options, Action<string> set)
        {
            var shown = options.Select(option => option.Replace('/', '\u2215')).ToArray(); // a slash opens a submenu
            EditorGUI.BeginChangeCheck();
            var chosen = EditorGUILayout.Popup(label, Array.IndexOf(options, value), shown);
            if (EditorGUI.EndChangeCheck())
                Change(() => set(options[chosen]));
        }

        void Change(Action change)
        {
            Undo.RecordObject(target, "Change personality");
            change();
            PrefabUtility.RecordPrefabInstancePropertyModifications(target);
        }
    }
}
